"""Boxes, as (left, top, right, bottom) in their last axis."""

from typing import Any

import numpy as np


def area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)


def overlap(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The area that each shares with `box`, over the area that the two cover."""
    corners = np.maximum(boxes[..., :2], box[:2]), np.minimum(boxes[..., 2:], box[2:])
    shared = area(np.concatenate(corners, axis=-1))
    return shared / (area(boxes) + area(box) - shared + 1e-9)


def interpolate_boxes(known: dict[int, Any], numbers: np.ndarray) -> np.ndarray:
    """A box for each of the frames `numbers`, moved evenly between those that are `known`."""
    places = sorted(known)
    edges = np.array([known[place] for place in places]).T
    return np.stack([np.interp(numbers, places, edge) for edge in edges], axis=1)
