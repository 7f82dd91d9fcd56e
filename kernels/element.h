/* One element of a tensor, as bytes from the device. */
#ifndef KRERUN_KERNELS_ELEMENT_H
#define KRERUN_KERNELS_ELEMENT_H

#include "protocol/operation.h"

double element_value(enum dtype dtype, const void *bytes);
/* Its bits in hex, most significant first, as an attestation signs them. */
struct label element_hex(enum dtype dtype, const void *bytes);
bool element_from_hex(enum dtype dtype, const char *hex, void *bytes);
/* Its value and its bits, for a message. */
struct label element_text(enum dtype dtype, const void *bytes);

#endif
