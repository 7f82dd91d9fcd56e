from torch import Tensor


def kernel(x: Tensor) -> Tensor:
    return x.softmax(-1)
