/* One element of a tensor, as bytes from the device. */
#ifndef KRERUN_KERNELS_ELEMENT_H
#define KRERUN_KERNELS_ELEMENT_H

#include "kernels/reference.h"

double element_value(enum dtype dtype, const void *bytes);
/* Its bits in hex, most significant first, as an attestation signs them. */
struct label element_hex(enum dtype dtype, const void *bytes);
bool element_from_hex(enum dtype dtype, const char *hex, void *bytes);
/* Whether a value is within the expectation's tolerance. NaN never is. */
bool element_matches(double value, const struct expectation *expected);
/* Such as "2.5" or "2.5 ± 0.001". */
struct label expectation_text(const struct expectation *expected);
/* Its value and its bits, for a message. */
struct label element_text(enum dtype dtype, const void *bytes);

#endif
