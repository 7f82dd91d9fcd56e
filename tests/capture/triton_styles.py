import torch
import triton
import triton.language as tl


# The candidates share a name, and the winner is neither the first nor the last to be compiled.
@triton.autotune([triton.Config({"BLOCK": block}) for block in (32, 2048, 64)], key=["n"])
@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + places, tl.load(x + places, places < n), places < n)


def autotuned(x, y):
    copy[lambda config: (triton.cdiv(x.numel(), config["BLOCK"]),)](x, y, x.numel())


@triton.jit
def count(x, counts, n, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(counts + tl.load(x + places, places < n).to(tl.int32), 1, places < n)


def histogram(x):
    counts = torch.zeros(256, dtype=torch.int64, device=x.device)
    count[(triton.cdiv(x.numel(), 1024),)](x, counts, x.numel(), 1024)
    return counts


@triton.jit
def add_tiles(a, b, c, size, TILE: tl.constexpr):
    corner = [tl.program_id(0) * TILE, tl.program_id(1) * TILE]
    left = tl.make_tensor_descriptor(a, [size, size], [size, 1], [TILE, TILE]).load(corner)
    right = tl.make_tensor_descriptor(b, [size, size], [size, 1], [TILE, TILE]).load(corner)
    tl.make_tensor_descriptor(c, [size, size], [size, 1], [TILE, TILE]).store(corner, left + right)


def maps_made_on_the_device(a, b, c):
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    add_tiles[(len(a) // 64, len(a) // 64)](a, b, c, len(a), 64)
