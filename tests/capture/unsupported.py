"""Each of these copies x, in a way that a plan cannot hold."""

import ctypes
import functools
import itertools
import os

import torch

CUDA = ctypes.CDLL("libcuda.so.1")
calls = itertools.count()
RANDOM = torch.tensor([1.0 + int.from_bytes(os.urandom(3), "little")], device="cuda")


def pointer(value):
    return ctypes.c_void_p(value.data_ptr() if torch.is_tensor(value) else value)


@functools.cache
def module():
    import cupy
    return cupy.RawModule(code=r"""
    __constant__ float first;
    extern "C" __global__ void copy(const float *x, float *y) { y[threadIdx.x] = threadIdx.x ? x[threadIdx.x] : x[0] + 0 * first; }
    extern "C" __global__ void copy_by_table(float **table) { table[1][threadIdx.x] = table[0][threadIdx.x]; }
    """)


def launch(name, *addresses):
    import numpy
    module().get_function(name)((1,), (1024,), tuple(map(numpy.uint64, addresses)))


def through_the_host(x, y):
    y.copy_(x.cpu())


def returns_host_memory(x):
    return x.cpu()


def splits_by_its_input(x, y):
    middle = 1 + int(x.view(torch.int32).sum().item()) % 1021
    y[:middle] = x[:middle]
    y[middle:] = x[middle:]


def counts_its_calls(x, y):
    y.fill_(next(calls))
    y.copy_(x)


def has_a_random_constant(x, y):
    y.copy_(torch.where(RANDOM > 0, x, RANDOM))


@functools.cache
def remembers(x):
    return x.clone()


def returns_its_input(x):
    return x


def returns_a_slice(x):
    return torch.cat([x, x])[:len(x)]


def returns_strided(x):
    return torch.stack([x, x], 1)[:, 0]


def returns_doubles(x):
    return x.double()


def takes_too_many_steps(x, y):
    for start in range(0, len(x), 2):
        y[start:start + 2] = x[start:start + 2]


def has_too_many_temporaries(x):
    for _ in range(70):
        x = x * 1
    return x


def uses_managed_memory(x, y):
    import cupy
    between = cupy.cuda.malloc_managed(x.nbytes)
    launch("copy", x.data_ptr(), between.ptr)
    launch("copy", between.ptr, y.data_ptr())
    torch.cuda.synchronize()


def uses_host_memory(x, y):
    between = torch.empty(x.shape, pin_memory=True)
    launch("copy", x.data_ptr(), between.data_ptr())
    launch("copy", between.data_ptr(), y.data_ptr())
    torch.cuda.synchronize()


def uploads_pointers(x, y):
    table = torch.tensor([x.data_ptr(), y.data_ptr()], device="cuda")
    launch("copy_by_table", table.data_ptr())


@functools.cache
def table_of(*addresses):
    return torch.tensor(addresses, device="cuda")


def keeps_pointers(x, y):
    launch("copy_by_table", table_of(x.data_ptr(), y.data_ptr()).data_ptr())


def copies_to_a_variable(x, y):
    CUDA.cuMemcpyDtoD_v2(pointer(module().get_global("first").ptr), pointer(x), ctypes.c_size_t(4))
    launch("copy", x.data_ptr(), y.data_ptr())


def copies_with_a_stride(x, y):
    import cupy
    for start in (0, 16):
        cupy.cuda.runtime.memcpy2D(y.data_ptr() + start, 32, x.data_ptr() + start, 32, 16, x.nbytes // 32, 3)


def calls_the_host(x, y):
    y.copy_(x)
    CUDA.cuLaunchHostFunc(None, ctypes.CDLL(None).getpid, None)


def writes_a_stream_value(x, y):
    CUDA.cuStreamWriteValue32_v2(None, pointer(y), 1, 0)
    y.copy_(x)


def makes_a_texture(x, y):
    import cupy
    from cupy.cuda import runtime, texture
    channels = texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat)
    resource = texture.ResourceDescriptor(runtime.cudaResourceTypeLinear, arr=cupy.asarray(x), chDesc=channels, sizeInBytes=x.nbytes)
    texture.TextureObject(resource, texture.TextureDescriptor(readMode=runtime.cudaReadModeElementType))
    y.copy_(x)


@functools.cache
def graph_with_a_host_node():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        CUDA.cuLaunchHostFunc(pointer(torch.cuda.current_stream().cuda_stream), ctypes.CDLL(None).getpid, None)
    return graph


def has_a_host_node(x, y):
    graph_with_a_host_node().replay()
    y.copy_(x)


def raises(x):
    raise ValueError("no kernel for this shape")


TOTAL = torch.zeros(1024, device="cuda")


def never_resets_its_total(x, y):
    y.copy_(TOTAL.add_(x))


def keeps_its_input_in_l2(x, y):
    if next(calls) == 0:
        CUDA.cuCtxSetLimit(6, ctypes.c_size_t(1 << 20))
    y.copy_(x)
