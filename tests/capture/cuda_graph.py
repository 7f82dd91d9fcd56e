import ctypes
import functools
import struct

import torch

WEIGHTS = torch.tensor([0.2989, 0.5870, 0.1140], device="cuda")
graphs = {}


def custom_kernel(data):
    x, _ = data
    if x.shape not in graphs:
        graph, held = torch.cuda.CUDAGraph(), x.clone()
        (held * WEIGHTS).sum(-1)
        with torch.cuda.graph(graph):
            result = (held * WEIGHTS).sum(-1)
        graphs[x.shape] = graph, held, result
    graph, held, result = graphs[x.shape]
    held.copy_(x)
    graph.replay()
    return result


@functools.cache
def graph_with_a_carveout(x, y):
    import cupy
    copy = cupy.RawKernel('extern "C" __global__ void copy(const float *x, float *y) { y[threadIdx.x] = x[threadIdx.x]; }', "copy")
    graph, function = torch.cuda.CUDAGraph(), ctypes.c_void_p(copy.kernel.ptr)
    attribute = ctypes.create_string_buffer(struct.pack("QI60x", 14, 37))  # CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
    values = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, y)]
    with torch.cuda.graph(graph):
        config = struct.pack("7IPPI4x", 1, 1, 1, 1024, 1, 1, 0, torch.cuda.current_stream().cuda_stream, ctypes.addressof(attribute), 1)
        arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))
        assert not ctypes.CDLL("libcuda.so.1").cuLaunchKernelEx(config, function, arguments, None)
    return graph, copy


def with_a_carveout(x, y):
    graph_with_a_carveout(x, y)[0].replay()
