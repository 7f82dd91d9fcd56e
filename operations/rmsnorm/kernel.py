import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def normalise_row(x, weight, y, epsilon, hidden, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    columns = tl.arange(0, BLOCK)
    places = tl.program_id(0) * hidden + columns
    inside = columns < hidden
    row = tl.load(x + places, inside, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / hidden + epsilon)
    tl.store(y + places, row * scale * tl.load(weight + columns, inside), inside)


def kernel(x: Tensor, weight: Tensor, epsilon: float, y: Tensor) -> None:
    rows, hidden = x.shape
    normalise_row[(rows,)](x, weight, y, epsilon, hidden, triton.next_power_of_2(hidden), num_warps=8)
