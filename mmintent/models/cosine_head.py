"""A head for few rows: a direction for each class, and a kernel regression on the rows."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmintent.models.layers import cosine_matrix, in_32_bits
from mmintent.stats.leave_one_out import RIDGE

# With a larger scale, rows that are already right stop pulling together, and accuracy falls.
SCALE = 6
# The kernel is the more accurate, and the directions tell better what is out of scope.
KERNEL_WEIGHT, DIRECTIONS_WEIGHT = 12, 3


class CosineHead(nn.Module):
    centre: Tensor
    rows: Tensor
    coefficients: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(F.normalize(torch.randn(classes, width)))
        # Until `remember` is called there are no rows, and the directions alone decide.
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("rows", torch.zeros(0, width))
        self.register_buffer("coefficients", torch.zeros(0, classes))
        self.register_load_state_dict_pre_hook(_take_stored_shapes)

    @torch.no_grad()
    def start_at_means(self, vectors: Tensor, classes: Tensor) -> None:
        """A class with no row keeps its random direction."""
        sums = torch.zeros_like(self.weight).index_add_(0, classes, F.normalize(vectors))
        self.weight[classes] = F.normalize(sums)[classes]

    def forward(self, vectors: Tensor) -> Tensor:
        cosines = cosine_matrix(vectors, self.weight)
        if not len(self.rows):
            return SCALE * cosines
        with in_32_bits(vectors):
            kernel = _kernel(F.normalize(vectors.float()) - self.centre, self.rows)
            return DIRECTIONS_WEIGHT * cosines + KERNEL_WEIGHT * kernel @ self.coefficients

    @torch.no_grad()
    def remember(self, vectors: Tensor, wanted: Tensor, trust: Tensor) -> None:
        """Fits kernel ridge regression to the trained encoder's vectors of the train rows.

        One direction cannot cover an intent that is said in several unlike ways, and this can.
        `wanted` is (rows, classes). A row of zeros is out of scope, and lowers every logit near it.
        A row whose `trust` is under 1 is fitted less closely.
        """
        count, unit = len(self.weight), F.normalize(vectors)
        rows, wanted = unit - unit.mean(0), wanted.double()
        kernel = _kernel(rows, rows).double() + torch.diag(RIDGE / trust)
        coefficients = torch.linalg.solve(kernel, wanted - 1 / count).float().contiguous()
        device = self.weight.device
        self.centre, self.rows = unit.mean(0).to(device), rows.to(device)
        self.coefficients = coefficients.to(device)


def _kernel(first: Tensor, second: Tensor) -> Tensor:
    return (cosine_matrix(first, second) - 1).exp()


def _take_stored_shapes(head: CosineHead, stored: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """How many rows a head remembers is known only from its stored weights."""
    for name in ("rows", "coefficients"):
        setattr(head, name, head.weight.new_empty(stored[prefix + name].shape))
