/* Needs compute_80. */
#define INPUT_TYPE "bf16"
#define FROM_FLOAT bfloat_from_float
#include "kernels/gemm_nt/split.h"
