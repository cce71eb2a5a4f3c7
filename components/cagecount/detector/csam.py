"""The paper's channel-spatial attention module."""

import math

import torch
from torch import nn


def kernel_size(channels: int) -> int:
    """Formula 1, with ECA-Net's rounding: down to a whole number, then up to an odd one."""
    return int((math.log2(channels) + 1) / 2) | 1


class CSAM(nn.Module):
    """`F + F * sigmoid(Mc + Ms)`, formulas 2 and 3. The two maps are added as logits."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        size = kernel_size(channels)
        self.channel = nn.Conv1d(1, 1, size, padding=size // 2, bias=False)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        flat = features.flatten(2)  # OpenVINO reduces and broadcasts flat maps several times faster
        by_channel = self.channel(flat.mean(2).unsqueeze(1)).transpose(1, 2)
        pooled = torch.stack([flat.mean(1), flat.amax(1)], dim=1).unflatten(2, features.shape[2:])
        by_place = self.spatial(pooled).flatten(2)
        return (flat * (1 + torch.sigmoid(by_channel + by_place))).view_as(features)
