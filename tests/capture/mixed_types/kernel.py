import torch


def kernel(packed, choice, scale, bias, step, gain):
    nibbles = packed.index_select(0, choice) % 16
    y = nibbles * scale.float()[:, None] * gain.float() + bias.float()
    return {"y": y.to(torch.float8_e4m3fn), "totals": (nibbles.long() * step).sum(1).int()}
