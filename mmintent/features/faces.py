"""Finds the faces in a picture with YuNet (Wu, Peng and Yu, 2023), and cuts them out upright."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import onnxruntime
from PIL import Image

from mmintent.errors import UserError
from mmintent.features.boxes import overlap

# YuNet finds faces from 10 pixels up, so at this size from a twentieth of the picture's height.
SHORTER_SIDE, LONGEST_SIDE = 192, 640
STRIDES = (8, 16, 32)
CONFIDENCE = 0.6
SAME_FACE_OVERLAP = 0.3
# In a crowd, only the largest are candidates.
MOST_FACES = 6
# The side of a crop, as a share of the face's height. Hair and chin tell more of who it is.
CROP_SHARE = 0.6
OUTPUTS = [f"{part}_{stride}" for stride in STRIDES for part in ("cls", "obj", "bbox", "kps")]


@dataclass(frozen=True)
class Face:
    # Left, top, right and bottom, in the picture's pixels.
    box: np.ndarray
    # (5, 2): the eyes, the tip of the nose and the corners of the mouth, each pair left to right.
    landmarks: np.ndarray

    @property
    def size(self) -> float:
        return float((self.box[2:] - self.box[:2]).max())


def find_faces(picture: Image.Image, detector: str) -> list[Face]:
    """The largest come first. `detector` is the path of YuNet's ONNX file."""
    scale = min(SHORTER_SIDE / min(picture.size), LONGEST_SIDE / max(picture.size))
    width, height = (max(1, round(length * scale)) for length in picture.size)
    small = picture.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2)
    # It takes bytes as floats, blue first, with sides that its coarsest grid divides.
    pixels = np.zeros((1, 3, height + -height % STRIDES[-1], width + -width % STRIDES[-1]), "f4")
    pixels[0, :, :height, :width] = np.asarray(small).transpose(2, 0, 1)[::-1]
    outputs = [output[0] for output in open_detector(detector).run(OUTPUTS, {"input": pixels})]
    found = []
    for at, stride in enumerate(STRIDES):
        is_face, is_object, boxes, landmarks = outputs[4 * at : 4 * at + 4]
        confidences, cell_size = np.sqrt(is_face * is_object)[:, 0], stride / scale
        for cell in np.flatnonzero(confidences > CONFIDENCE):
            corner = np.array(divmod(cell, pixels.shape[3] // stride)[::-1])
            centre, half = corner + boxes[cell, :2], np.exp(boxes[cell, 2:]) / 2
            box = np.concatenate([centre - half, centre + half]) * cell_size
            points = (corner + landmarks[cell].reshape(5, 2)) * cell_size
            found.append((confidences[cell], Face(box, points)))
    faces: list[Face] = []
    for _, face in sorted(found, key=lambda pair: -pair[0]):
        if all(overlap(face.box, other.box) < SAME_FACE_OVERLAP for other in faces):
            faces.append(face)
    return sorted(faces, key=lambda face: -face.size)[:MOST_FACES]


def check_detector(path: str) -> None:
    try:
        find_faces(Image.new("RGB", (48, 32)), path)
    except Exception:  # onnxruntime's errors have no base of their own.
        raise UserError(f"{path} is not a YuNet model that takes pictures of any size.") from None


@cache
def open_detector(path: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Each decoding process has one core.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def cut_out(picture: Image.Image, face: Face, side: int) -> np.ndarray:
    """(side, side, 3): from above the eyes to under the mouth, with the eyes set level."""
    left_eye, right_eye, _, left_corner, right_corner = face.landmarks
    centre = (left_eye + right_eye + left_corner + right_corner) / 4
    angle = np.arctan2(*(right_eye - left_eye + right_corner - left_corner)[::-1])
    length = CROP_SHARE * face.size
    # A turn only samples, so a large face is first shrunk by averaging.
    start, shrink = np.floor(centre - length), max(1, int(length / side))
    around = picture.crop((*start, *np.ceil(centre + length))).reduce(shrink)
    cosine, sine = np.cos(angle), np.sin(angle)
    turn = np.array([[cosine, -sine], [sine, cosine]]) * length / side / shrink
    origin = (centre - start) / shrink - turn.sum(1) * side / 2
    matrix = np.column_stack([turn, origin]).ravel().tolist()
    sampling = Image.Resampling.BILINEAR
    return np.asarray(around.transform((side, side), Image.Transform.AFFINE, matrix, sampling))
