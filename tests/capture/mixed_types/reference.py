import torch


def reference(packed, choice, scale, bias, step, gain):
    nibbles = packed[choice] & 15
    return nibbles * scale[:, None] * gain + bias, (nibbles.int() * step).sum(1, dtype=torch.int32)
