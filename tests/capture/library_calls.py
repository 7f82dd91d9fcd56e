import functools

import torch
from utils import DeterministicContext

SIDE_STREAM = torch.cuda.Stream()


def clone(x):
    return x.clone()


def total(x):
    return x.sum()


def scan(x, y):
    torch.cumsum(x, 0, out=y)


def bincount(x):
    return torch.bincount(x, minlength=256)


def sort(x):
    return x.sort().values


def matmul(a, b):
    return a @ b


def convolve(x, w):
    with DeterministicContext():
        return torch.conv2d(x, w)


def uploads_its_weights(x, y):
    y[...] = (x * torch.tensor([0.2989, 0.5870, 0.1140], device=x.device)).sum(-1)


def two_streams(a, b, c):
    half = len(a) // 2
    SIDE_STREAM.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(SIDE_STREAM):
        upper = a[half:] + b[half:]
    torch.add(a[:half], b[:half], out=c[:half])
    torch.cuda.current_stream().wait_stream(SIDE_STREAM)
    c[half:] = upper


@functools.cache
def backwards(count):
    return torch.arange(count, device="cuda").flip(0)


def scatters(x, y):
    y[backwards(len(x))] = x.flip(0)
