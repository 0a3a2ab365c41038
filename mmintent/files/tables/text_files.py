"""A text file's content, whether it is packed with gzip or not."""

import codecs
import gzip
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from mmintent.errors import UserError
from mmintent.files.tables import headers, limits

# Reads a file from its start, each time that it is called.
Lines = Callable[[], Iterator[str]]


class WrongEncoding(UserError):
    """The file's bytes are not text in the encoding that it was read with."""


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """A table copied from a chat keeps its code fence, whose two lines come out blank."""
    opener, number = gzip.open if path.suffix.lower() == ".gz" else open, 0
    try:
        # Excel starts a UTF-8 file with a mark, which this codec drops.
        is_utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
        with opener(path, "rt", encoding="utf-8-sig" if is_utf8 else encoding) as file:
            limits.check_size(path, _unpacked_size(file.buffer))
            is_fenced = None
            for line in file:
                number += 1
                if is_fenced is None and not line.isspace():
                    is_fenced = line.lstrip().startswith("```")
                yield "\n" if is_fenced and line.lstrip().startswith("```") else line
    except LookupError:
        raise UserError(f"There is no encoding {encoding}. Try cp1252 or utf-16.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file: {error}") from None
    except UnicodeError as error:
        number += getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
        raise WrongEncoding(
            f"{path}, row {number + 1}: not {encoding or 'UTF-8'} text. "
            "Save it as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from None


def check_line_count(path: Path, lines: Lines) -> None:
    """Refuses a file that is too long, or not text, before any of it is parsed."""
    past_the_limit = limits.MAX_ROWS + headers.SEARCH_ROWS
    if next(islice(lines(), past_the_limit, None), None) is not None:
        limits.check_length(path, past_the_limit)


def _unpacked_size(file: object) -> int:
    """A gzip file's size when unpacked, counted no further than the limit. 0 for any other file."""
    if not isinstance(file, gzip.GzipFile):
        return 0
    size = file.seek(limits.MAX_BYTES + 1)
    file.seek(0)
    return size
