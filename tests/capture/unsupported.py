"""Each of these copies x, in a way that a plan cannot hold."""

import ctypes
import functools
import itertools
import os
import struct

import torch

CUDA = ctypes.CDLL("libcuda.so.1")
calls = itertools.count()
RANDOM = torch.tensor([1.0 + int.from_bytes(os.urandom(3), "little")], device="cuda")


def pointer(value):
    return ctypes.c_void_p(value.data_ptr() if torch.is_tensor(value) else value)


def drive(function, *arguments):
    if result := getattr(CUDA, function)(*arguments):
        raise RuntimeError(f"{function} returned {result}")


@functools.cache
def module():
    import cupy
    return cupy.RawModule(code=r"""
    __constant__ float first;
    extern "C" __global__ void copy(const float *x, float *y) { y[threadIdx.x] = threadIdx.x ? x[threadIdx.x] : x[0] + 0 * first; }
    extern "C" __global__ void copy_by_table(float **table) { table[1][threadIdx.x] = table[0][threadIdx.x]; }
    extern "C" __global__ void copy_range(const float *x, const float *end, float *y) {
        if (threadIdx.x < end - x && end - x <= 1024) y[threadIdx.x] = x[threadIdx.x];
    }
    __device__ float one;
    extern "C" __global__ void fill_one() { one = 1; }
    extern "C" __global__ void times_one(const float *x, float *y) { y[threadIdx.x] = x[threadIdx.x] * one; }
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
    drive("cuMemcpyDtoD_v2", pointer(module().get_global("first").ptr), pointer(x), ctypes.c_size_t(4))
    launch("copy", x.data_ptr(), y.data_ptr())


def copies_with_a_stride(x, y):
    import cupy
    for start in (0, 16):
        cupy.cuda.runtime.memcpy2D(y.data_ptr() + start, 32, x.data_ptr() + start, 32, 16, x.nbytes // 32, 3)


def calls_the_host(x, y):
    y.copy_(x)
    drive("cuLaunchHostFunc", None, ctypes.CDLL(None).getpid, None)


def writes_a_stream_value(x, y):
    drive("cuStreamWriteValue32_v2", None, pointer(y), 1, 0)
    y.copy_(x)


@functools.cache
def texture_of(x):
    import cupy
    from cupy.cuda import runtime, texture
    channels = texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat)
    resource = texture.ResourceDescriptor(runtime.cudaResourceTypeLinear, arr=cupy.asarray(x), chDesc=channels, sizeInBytes=x.nbytes)
    return texture.TextureObject(resource, texture.TextureDescriptor(readMode=runtime.cudaReadModeElementType))


def has_a_texture(x, y):
    texture_of(x)
    y.copy_(x)


@functools.cache
def cuda_array():
    from cupy.cuda import runtime, texture
    channels = texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat)
    return texture.CUDAarray(channels, 32, 32, flags=runtime.cudaArraySurfaceLoadStore)


def makes_a_surface(x, y):
    from cupy.cuda import runtime, texture
    texture.SurfaceObject(texture.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=cuda_array()))
    y.copy_(x)


def copies_through_an_array(x, y):
    import cupy
    cuda_array().copy_from(cupy.asarray(x).reshape(32, 32))
    cuda_array().copy_to(cupy.asarray(y).reshape(32, 32))


@functools.cache
def graph_with_a_host_node():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        drive("cuLaunchHostFunc", pointer(torch.cuda.current_stream().cuda_stream), ctypes.CDLL(None).getpid, None)
    return graph


def has_a_host_node(x, y):
    graph_with_a_host_node().replay()
    y.copy_(x)


@functools.cache
def edited_graph(address):
    graph, node, executable, context = (ctypes.c_void_p() for _ in range(4))
    drive("cuCtxGetCurrent", ctypes.byref(context))
    drive("cuGraphCreate", ctypes.byref(graph), 0)
    memset = struct.pack("QNIINN", address, 4, 0, 4, 1, 1)
    drive("cuGraphAddMemsetNode", ctypes.byref(node), graph, None, ctypes.c_size_t(0), memset, context)
    drive("cuGraphInstantiateWithFlags", ctypes.byref(executable), graph, ctypes.c_uint64(0))
    drive("cuGraphNodeSetEnabled", executable, node, 0)
    return executable


def edits_its_graph(x, y):
    drive("cuGraphLaunch", edited_graph(y.data_ptr()), None)
    y.copy_(x)


@functools.cache
def graph_with_an_upload(y):
    graph, zeros = torch.cuda.CUDAGraph(), torch.zeros(y.shape, pin_memory=True)
    with torch.cuda.graph(graph):
        y.copy_(zeros, non_blocking=True)
    return graph, zeros


def uploads_in_a_graph(x, y):
    graph_with_an_upload(y)[0].replay()
    y.copy_(x)


@functools.cache
def second_context():
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    drive("cuCtxCreate_v2", ctypes.byref(context), 0, 0)
    drive("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(4))
    drive("cuCtxPopCurrent_v2", ctypes.byref(context))
    return context, address


def works_in_a_second_context(x, y):
    """Work on a second GPU is in a context of its own, too."""
    y.copy_(x)
    context, address = second_context()
    drive("cuCtxPushCurrent_v2", context)
    drive("cuMemsetD32_v2", address, 0, ctypes.c_size_t(1))
    drive("cuCtxPopCurrent_v2", ctypes.byref(context))


def l2_window(x):
    """A CUaccessPolicyWindow in which x persists, padded to the size of an attribute's value."""
    return struct.pack("PNfii", x.data_ptr(), x.nbytes, 1.0, 2, 1).ljust(64, b"\0")


def launches_with_an_l2_window(x, y):
    attribute = ctypes.create_string_buffer(struct.pack("Q", 1) + l2_window(x))
    config = struct.pack("7IPPI4x", 1, 1, 1, 1024, 1, 1, 0, 0, ctypes.addressof(attribute), 1)
    values = [pointer(x), pointer(y)]
    arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))
    drive("cuLaunchKernelEx", config, pointer(module().get_function("copy").kernel.ptr), arguments, None)


STREAM = torch.cuda.Stream()


def gives_a_stream_an_l2_window(x, y):
    drive("cuStreamSetAttribute", pointer(STREAM.cuda_stream), 1, l2_window(x))
    y.copy_(x)


def prefers_l1_everywhere(x, y):
    drive("cuCtxSetCacheConfig", 2)
    y.copy_(x)


def fills_with_a_stride(x, y):
    drive("cuMemsetD2D8_v2", pointer(y), ctypes.c_size_t(512), 0, ctypes.c_size_t(16), ctypes.c_size_t(4))
    y.copy_(x)


@functools.cache
def large_constant():
    return torch.ones(17 << 20, device="cuda")


def has_a_large_constant(x):
    return x * large_constant()[-len(x):]


@functools.cache
def fill_the_variable():
    launch("fill_one")


def keeps_a_variable(x, y):
    fill_the_variable()
    launch("times_one", x.data_ptr(), y.data_ptr())


def raises(x):
    raise ValueError("no kernel for this shape")


TOTAL = torch.zeros(1024, device="cuda")


def never_resets_its_total(x, y):
    y.copy_(TOTAL.add_(x))


def keeps_its_input_in_l2(x, y):
    if next(calls) == 0:
        drive("cuCtxSetLimit", 6, ctypes.c_size_t(1 << 20))
    y.copy_(x)


def passes_the_end_of_a_temporary(x, y):
    temporaries = [x.clone() for _ in range(8)]
    first = next(one for one in temporaries if one.data_ptr() + x.nbytes in map(torch.Tensor.data_ptr, temporaries))
    launch("copy_range", first.data_ptr(), first.data_ptr() + x.nbytes, y.data_ptr())


def calls_the_reference(x):
    from reference import ref_kernel
    return ref_kernel(x)
