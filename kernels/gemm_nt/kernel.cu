/* Needs compute_80. */
#define INPUT_TYPE "f16"
#define FROM_FLOAT half_from_float
#include "kernels/gemm_nt/split.h"
