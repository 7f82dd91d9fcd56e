import functools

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


@functools.cache
def workspace(size):
    return torch.empty(size, dtype=torch.int8, device="cuda")


def maps_in_a_workspace(a, b, c):
    triton.set_allocator(lambda size, alignment, stream: workspace(size))
    add_tiles[(len(a) // 128, len(a) // 128)](a, b, c, len(a), 128)


# The candidates are equally fast, and Triton does not remember a choice among those with a hook.
@triton.autotune([triton.Config({"TURN": turn}, pre_hook=lambda given: given["y"].zero_()) for turn in range(8)], key=["n"])
@triton.jit
def add_to(x, y, n, TURN: tl.constexpr):
    places = (tl.program_id(0) + TURN) % tl.num_programs(0) * 1024 + tl.arange(0, 1024)
    tl.atomic_add(y + places, tl.load(x + places, places < n), places < n)


def autotuned_with_a_hook(x, y):
    add_to[(triton.cdiv(x.numel(), 1024),)](x, y, x.numel())


@triton.jit
def copy_stretches(x, y, starts, tiles):
    program = tl.program_id(0)
    end = tl.load(starts + program + 1, program + 1 < tl.num_programs(0), other=tiles)
    for tile in range(tl.load(starts + program), end):
        places = tile * 1024 + tl.arange(0, 1024)
        tl.store(y + places, tl.load(x + places))


@functools.cache
def schedule(tiles):
    return torch.tensor([tiles * program // 128 for program in range(128)], dtype=torch.int32, device="cuda")


def scheduled(x, y):
    """With zeros for a schedule the result would be the same, and one program would do all the work."""
    copy_stretches[(128,)](x, y, schedule(len(x) // 1024), len(x) // 1024)
