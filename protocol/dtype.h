/* The types of tensors' elements. Device code includes this too. */
#ifndef KRERUN_PROTOCOL_DTYPE_H
#define KRERUN_PROTOCOL_DTYPE_H

/* The integers come first. Must match dtype_names. */
enum dtype {
    DTYPE_BOOL,
    DTYPE_U8,
    DTYPE_I8,
    DTYPE_I16,
    DTYPE_U32,
    DTYPE_I32,
    DTYPE_I64,
    DTYPE_FP8_E4M3,
    DTYPE_FP8_E5M2,
    DTYPE_FP16,
    DTYPE_BF16,
    DTYPE_FP32,
    DTYPE_FP64
};

#define DTYPE_IS_INTEGER(dtype) ((dtype) <= DTYPE_I64)

#endif
