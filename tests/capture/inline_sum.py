from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cuda_runtime.h>
#include <cstdint>

__constant__ float scale;

__global__ void add_up(const float *x, float *y, int64_t n) {
    float sum = 0;
    for (int64_t i = blockIdx.x * 256 + threadIdx.x; i < n; i += 256 * gridDim.x) sum += x[i];
    for (int reach = 16; reach; reach /= 2) sum += __shfl_down_sync(~0U, sum, reach);
    if (threadIdx.x % 32 == 0) atomicAdd(y, scale * sum);
}

void set_scale(double value) {
    float narrow = value;
    cudaMemcpyToSymbol(scale, &narrow, sizeof narrow);
}

void launch(int64_t x, int64_t y, int64_t n) {
    cudaMemsetAsync((void *)y, 0, sizeof(float));
    add_up<<<264, 256>>>((const float *)x, (float *)y, n);
}
"""
BINDING = """
#include <pybind11/pybind11.h>
void set_scale(double value);
void launch(int64_t x, int64_t y, int64_t n);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("set_scale", set_scale).def("launch", launch); }
"""
module = load_inline("inline_sum", BINDING, CUDA, no_implicit_headers=True)
module.set_scale(1)


def custom_kernel(data):
    x, y = data
    module.launch(x.data_ptr(), y.data_ptr(), x.numel())
    return y
