import triton
import triton.language as tl


@triton.jit
def add(a, b, c, n, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = places < n
    tl.store(c + places, tl.load(a + places, inside) + tl.load(b + places, inside), inside)


def custom_kernel(data):
    a, b, c = data
    add[(triton.cdiv(c.numel(), 2048),)](a, b, c, c.numel(), BLOCK=2048, num_warps=8)
    return c
