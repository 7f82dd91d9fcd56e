import torch
from torch import Tensor


def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    length, width = q.shape[-2:]
    is_later = torch.ones(length, length, dtype=torch.bool, device=q.device).triu_(1)
    scores = (q @ k.mT).div_(width ** 0.5).masked_fill_(is_later, -torch.inf)
    return scores.softmax(-1) @ v
