"""A text file's content, whether it is packed with gzip or not."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

from mmintent.errors import UserError
from mmintent.files.tables import limits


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


def without_code_fence(text: str) -> str:
    """A table copied from a chat keeps its fence. The other lines keep their numbers."""
    if not (text.lstrip().startswith("```") and text.rstrip().endswith("\n```")):
        return text
    return re.sub("```.*", "", text.rstrip().removesuffix("```"), count=1)


def _unpacked_size(file: object) -> int:
    """A gzip file's size when unpacked, counted no further than the limit. 0 for any other file."""
    if not isinstance(file, gzip.GzipFile):
        return 0
    size = file.seek(limits.MAX_BYTES + 1)
    file.seek(0)
    return size
