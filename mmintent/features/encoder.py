"""What `Extractor` needs of an encoder of sound or pictures."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

# Speaker boxes by frame number, in the clip's own pixels.
Annotations = Mapping[int, list[float]]
# (frames, width) in float16, of which a bad clip has none, and what there is to say of the clip.
Encoded = tuple[np.ndarray, str]


class MediaEncoder(Protocol):
    width: int
    # A digest of the model's weights.
    weights: str
    # The name of a function in `decoding`.
    decoder: str
    # How many decoded clips `encode` is best given at once.
    group_size: int

    def decoding_options(self, annotations: Annotations) -> tuple:
        """What that function takes after the path."""

    def encode(self, clips: Sequence[Any], annotations: Sequence[Annotations]) -> list[Encoded]:
        """`clips` are what that decoding function returned."""
