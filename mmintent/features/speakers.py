"""Follows each face through a clip and its cuts, and keeps the pictures of the one that speaks."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from mmintent.features.boxes import interpolate_boxes, overlap
from mmintent.features.clips import FACELESS, Crops, Marks
from mmintent.features.encoder import Annotations
from mmintent.features.faces import Face, cut_out, find_faces
from mmintent.features.mouths import Loudness, Step, cut_mouth, judge_speech

# Frames a second at which mouths are watched.
MOUTH_RATE = 25
SECONDS_BETWEEN_LOOKS = 0.3
# A face that the detector has missed for longer starts a new track.
LONGEST_GAP_SECONDS = 1.0
SAME_FACE_OVERLAP = 0.25
# Frames are compared on a grid of points. At a cut, more than this share of them change by more
# than this many grey levels.
GRID, CUT_SHARE, CUT_LEVELS = 32, 0.45, 20
# In a brief shot a listener often matches by chance, and to leave out the speaker there costs less.
EVIDENCE_FOR_ANOTHER_SHOT = 3.0
OFF_SCREEN = "off-screen: nobody who is visible speaks, so the whole frame is used"
UNMATCHED = "unmatched: no mouth plainly moves with the sound, so the likeliest face is used"


@dataclass
class FaceTrack:
    """One face within one shot."""

    # Where it was last seen, and the seconds at which it was first and last seen.
    face: Face
    start: float
    end: float
    # By frame number, for the frames that get features: its box and its picture.
    sightings: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)


class SpeakerFinder:
    """Takes a clip's frames one at a time, and holds only small parts of them."""

    def __init__(self, detector: str, side: int, annotations: Annotations) -> None:
        self.detector, self.side, self.annotations = detector, side, annotations
        self.tracks: list[FaceTrack] = []
        # Of this shot: the tracks that a face may still join, and those of the last look.
        self._open: list[FaceTrack] = []
        self._in_view: list[FaceTrack] = []
        self._last_look = -np.inf
        # What stands in for a face: the annotated box, or else the whole frame.
        self._scenes: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def watch(
        self, frames: Iterable[tuple[int, float, np.ndarray]], wanted: set[int], stretch: float
    ) -> None:
        """Each frame is its number, its second and its pixels. Those `wanted` get features."""
        before = None
        for number, second, pixels in frames:
            if before is None:
                self._stored_size = pixels.shape[1::-1]
                self._size = (round(pixels.shape[1] * stretch), pixels.shape[0])
            if pixels.shape[1::-1] != self._size:
                pixels = np.asarray(Image.fromarray(pixels).resize(self._size))
            if before is None or _is_cut(before[1], pixels):
                self._open, self._in_view, self._last_look = [], [], -np.inf
            else:
                for track in self._in_view:
                    mouths = np.array([cut_mouth(one, track.face) for one in (before[1], pixels)])
                    track.steps.append(Step((before[0], second), mouths))
            if number in wanted or second - self._last_look > SECONDS_BETWEEN_LOOKS:
                self._look(number, second, Image.fromarray(pixels), number in wanted)
            before = second, pixels

    def crops(self, loudness: Loudness | None) -> Crops:
        """Frames in which the speaker is out of sight are left out."""
        tracks = [track for track in self.tracks if track.sightings]
        chosen, note = (tracks, "") if self.annotations else choose_speakers(tracks, loudness)
        kept = {n: seen for track in chosen for n, seen in track.sightings.items()} or self._scenes
        shares = np.array(self._size * 2)
        others: dict[int, list[np.ndarray]] = {number: [] for number in self._scenes}
        for number, (box, _) in (seen for track in tracks for seen in track.sightings.items()):
            others[number].append(box / shares)
        marks = {
            number: Marks(kept[number][0] / shares if number in kept else None, boxes)
            for number, boxes in others.items()
        }
        return Crops(np.array([kept[number][1] for number in sorted(kept)]), marks, note)

    def _look(self, number: int, second: float, picture: Image.Image, is_wanted: bool) -> None:
        faces, scene = find_faces(picture, self.detector), np.array([0, 0, *self._size], float)
        if self.annotations:
            scene = self._annotated_box(number)
            centres = ((face, (face.box[:2] + face.box[2:]) / 2) for face in faces)
            faces = [f for f, at in centres if (scene[:2] <= at).all() and (at <= scene[2:]).all()]
            faces = faces[:1]
        free = [track for track in self._open if second - track.end <= LONGEST_GAP_SECONDS]
        self._in_view, self._last_look = [], second
        for face in faces:
            overlaps = [overlap(track.face.box, face.box) for track in free]
            if max(overlaps, default=0) >= SAME_FACE_OVERLAP:
                track = free.pop(int(np.argmax(overlaps)))
                track.face, track.end = face, second
            else:
                self.tracks.append(track := FaceTrack(face, second, second))
            self._in_view.append(track)
            if is_wanted:
                track.sightings[number] = face.box, cut_out(picture, face, self.side)
        self._open = self._in_view + free
        if is_wanted:
            shrunk = picture.resize((self.side,) * 2, Image.Resampling.BILINEAR, tuple(scene), 2)
            self._scenes[number] = scene, np.asarray(shrunk)

    def _annotated_box(self, number: int) -> np.ndarray:
        box = interpolate_boxes(dict(self.annotations), np.array([number]))[0]
        start, end = (box.reshape(2, 2) / self._stored_size).clip(0, 1) * self._size
        return np.concatenate([np.minimum(start, end), np.maximum(start, end)])


def choose_speakers(
    tracks: list[FaceTrack], loudness: Loudness | None
) -> tuple[list[FaceTrack], str]:
    """The speaker's tracks, no two of them at one time, and a note if there is any doubt."""
    if not tracks:
        return [], FACELESS
    judged = [(judge_speech(track.steps, loudness), track) for track in tracks]
    moving = [(speech, track) for speech, track in judged if speech.is_moving]
    in_time = [(speech, track) for speech, track in moving if speech.is_in_time]
    # Beside a face that was watched for long enough, a glimpse of another is no candidate.
    if any(np.isfinite(speech.evidence) for speech, _ in judged):
        moving = [(speech, track) for speech, track in moving if np.isfinite(speech.evidence)]
    chosen: list[FaceTrack] = []
    for speech, track in sorted(in_time or moving, key=lambda pair: -pair[0].evidence):
        is_free = all(track.end < other.start or other.end < track.start for other in chosen)
        if not chosen or (is_free and speech.evidence > EVIDENCE_FOR_ANOTHER_SHOT):
            chosen.append(track)
    return chosen, "" if in_time else UNMATCHED if moving else OFF_SCREEN


def _is_cut(before: np.ndarray, after: np.ndarray) -> bool:
    rows, columns = (max(1, length // GRID) for length in after.shape[:2])
    change = after[::rows, ::columns].astype(np.int16) - before[::rows, ::columns]
    return bool((np.abs(change).max(-1) > CUT_LEVELS).mean() > CUT_SHARE)
