"""One picture of many clips, with a box around whoever was taken for the speaker."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from mmintent.errors import UserError
from mmintent.features.clips import Frames, Marks
from mmintent.files import atomic

MOST_CLIPS, COLUMNS, FRAMES = 48, 2, 5
CELL, CAPTION, GAP = (176, 120), 20, 12
CHOSEN, OTHER = "#00e060", "#ff9020"
WRITER = "mmintent contact sheet"

# A caption, and for a clip that could be read, its frames and their marks by number.
Strip = tuple[str, tuple[Frames, dict[int, Marks]] | None]


def check_destination(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise UserError(f"--contact-sheet {path}: name a .png file.")
    if path.exists() and not (path.is_file() and WRITER.encode() in path.read_bytes()):
        raise UserError(f"{path} would be overwritten, and is no contact sheet. Choose another.")


def rows_to_show(ids: Sequence[str], notes: dict[str, str]) -> list[str]:
    """Up to half are rows with a note, and they come first. Both kinds are evenly spread."""

    def spread(keys: list[str], count: int) -> list[str]:
        return [keys[at * len(keys) // count] for at in range(count)] if count < len(keys) else keys

    plain = [key for key in ids if key not in notes]
    noted = spread([k for k in ids if k in notes], max(MOST_CLIPS // 2, MOST_CLIPS - len(plain)))
    return noted + spread(plain, MOST_CLIPS - len(noted))


def write_contact_sheet(path: Path, strips: Sequence[Strip]) -> None:
    width, height = FRAMES * CELL[0] + GAP, CELL[1] + CAPTION + GAP
    sheet = Image.new("RGB", (COLUMNS * width, -(-len(strips) // COLUMNS) * height), "white")
    for at, (caption, clip) in enumerate(strips):
        strip = Image.new("RGB", (width - GAP, height), "white")
        ImageDraw.Draw(strip).text((2, 3), caption, "black", ImageFont.load_default(13))
        for place, picture in enumerate(_marked_frames(*clip) if clip else ()):
            strip.paste(picture, (place * CELL[0], CAPTION))
        sheet.paste(strip, (at % COLUMNS * width, at // COLUMNS * height))
    about = PngImagePlugin.PngInfo()
    about.add_text("Software", WRITER)
    with atomic.replacing_file(path) as draft:
        sheet.save(draft, "PNG", pnginfo=about)


def _marked_frames(frames: Frames, marks: dict[int, Marks]) -> list[Image.Image]:
    pictures = []
    for at in np.unique(np.linspace(0, len(frames.numbers) - 1, FRAMES).round().astype(int)):
        picture = Image.fromarray(frames.pixels[at])
        picture.thumbnail((CELL[0] - 2, CELL[1]))
        found, pen = marks[frames.numbers[at]], ImageDraw.Draw(picture)
        for box in found.faces:
            pen.rectangle(list(box * (picture.size * 2)), outline=OTHER)
        if found.chosen is not None:
            pen.rectangle(list(found.chosen * (picture.size * 2)), outline=CHOSEN, width=2)
        pictures.append(picture)
    return pictures
