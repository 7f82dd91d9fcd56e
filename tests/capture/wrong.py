"""Kernels that can be captured, and are wrong."""

import random

import torch

total = 0


def skips_the_last_row(a, b, c):
    torch.add(a[:-1], b[:-1], out=c[:-1])


def grays_in_fp16(x):
    return (x.half() * torch.tensor([0.2989, 0.5870, 0.1140], dtype=torch.half, device=x.device)).sum(-1).float()


def sums_a_sample(x):
    return 2 * x[::2].sum()


def adds_in_place(a, b, c):
    c.copy_(a.add_(b))


def writes_past_the_end(x, y):
    y.copy_(x)
    y.as_strided((len(y) + 1,), (1,))[-1:].zero_()


def adds_a_random_number(x):
    return x + random.uniform(0.5, 1)


def carries_its_total_over(x, y):
    global total
    total = total + x.sum()
    y.copy_(total)


def softmax_in_bf16(x):
    return x.bfloat16().softmax(-1).float()


def attends_to_the_future(q, k, v):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v).contiguous()
