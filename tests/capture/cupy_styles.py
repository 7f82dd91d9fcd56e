import cupy
import numpy

MODULE = cupy.RawModule(code=r"""
__constant__ float weights[3];

extern "C" __global__ void gray(const float *x, float *y, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) y[i] = weights[0] * x[3 * i] + weights[1] * x[3 * i + 1] + weights[2] * x[3 * i + 2];
}
""")
WEIGHTS = numpy.float32([0.2989, 0.5870, 0.1140])
TOTAL = cupy.zeros((), cupy.float32)


def arrays(a, b):
    one = cupy.uint32(1)
    return (cupy.asarray(a) + one) + (cupy.asarray(b) - one)


def constant_memory(x, y):
    MODULE.get_global("weights").copy_from_host(WEIGHTS.ctypes.data, WEIGHTS.nbytes)
    MODULE.get_function("gray")((-(-y.numel() // 256),), (256,), (cupy.asarray(x), cupy.asarray(y), numpy.int32(y.numel())))


def keeps_its_result(x):
    return cupy.asarray(x).sum(out=TOTAL)
