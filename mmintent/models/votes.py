"""A medium's say in the logits, which is fitted in closed form and not by the gradient loop."""

import torch
from torch import Tensor, nn

from mmintent.models.interface import Steps
from mmintent.models.layers import in_32_bits, masked_mean


class LinearVotes(nn.Module):
    """Until they are fitted, they leave the text's logits as they are."""

    text_weight: Tensor

    def __init__(self, widths: dict[str, int], outputs: int) -> None:
        super().__init__()
        self.register_buffer("text_weight", torch.ones(()))
        for name, width in widths.items():
            self.register_buffer(f"{name}_weight", torch.zeros(width, outputs))
            self.register_buffer(f"{name}_bias", torch.zeros(outputs))

    def forward(self, logits: Tensor, media: dict[str, Steps]) -> Tensor:
        """A row whose one frame is blank gets no vote from that medium."""
        logits = self.text_weight * logits
        for name, frames in media.items():
            mean = masked_mean(frames)
            with in_32_bits(mean):
                vote = mean @ self.get_buffer(f"{name}_weight") + self.get_buffer(f"{name}_bias")
            logits = logits + vote * (mean.abs().amax(-1, keepdim=True) > 0)
        return logits
