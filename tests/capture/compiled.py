import torch


def gray(x):
    return 0.2989 * x[..., 0] + 0.5870 * x[..., 1] + 0.1140 * x[..., 2]


plain = torch.compile(gray)
with_a_graph = torch.compile(gray, mode="reduce-overhead")
