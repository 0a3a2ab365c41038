"""A text file's lines, whether it is packed with gzip or not."""

import codecs
import gzip
import io
import zlib
from pathlib import Path

from mmintent.errors import UserError
from mmintent.tables import limits


class WrongEncoding(UserError):
    """The file's bytes are not text in the encoding that it was read with."""


def read_text(path: Path, encoding: str | None) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        # Excel starts a UTF-8 file with a mark, which this codec drops.
        is_utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
        with opener(path, "rt", encoding="utf-8-sig" if is_utf8 else encoding) as file:
            limits.check_size(path, _unpacked_size(file.buffer))
            return file.read()
    except LookupError:
        raise UserError(f"There is no encoding {encoding}. Try cp1252 or utf-16.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file: {error}") from None
    except UnicodeError as error:
        line = getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise WrongEncoding(
            f"{path}, row {line}: not {encoding or 'UTF-8'} text. "
            "Save it as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from None


def split_lines(text: str) -> list[str]:
    """A table copied from a chat keeps its code fence, whose lines come out empty."""
    lines = io.StringIO(text).readlines()
    filled = [at for at, line in enumerate(lines) if not line.isspace()]
    if filled and lines[filled[0]].startswith("```") and lines[filled[-1]].strip() == "```":
        lines[filled[0]] = lines[filled[-1]] = "\n"
    return lines


def _unpacked_size(file: object) -> int:
    """Counted no further than the limit, and without holding what is unpacked."""
    if not isinstance(file, gzip.GzipFile):
        return 0
    size = file.seek(limits.MAX_BYTES + 1)
    file.seek(0)
    return size
