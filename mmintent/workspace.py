"""Where state lives, and how it is written so that a kill never leaves half of it."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from mmintent.errors import UserError

BUNDLED = Path(__file__).parent / "data"
# A wheel has these two inside the package, and a checkout has them beside it.
RECIPES, PROMPTS = (
    BUNDLED / name if (BUNDLED / name).is_dir() else BUNDLED.parents[1] / name
    for name in ("recipes", "prompts")
)
# The built-in corpora, each with its length limits.
BUILT_IN_CORPORA = RECIPES / "corpora.yaml"

T = TypeVar("T")


def home() -> Path:
    return Path(os.environ.get("MMINTENT_HOME") or "workspace").expanduser()


def checked_name(name: str) -> str:
    """A corpus name becomes a folder name, so it must not reach outside the workspace."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UserError(
            f"{name!r} cannot name a corpus. Use letters, digits, '-', '_' and '.', as in: "
            "mmintent prepare my-corpus --source FILE"
        )
    return name.lower()


def digest(value: Any) -> str:
    """A short, stable identity for plain data."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def exclusive(target: Path, wait: bool = False) -> Iterator[None]:
    """One writer at a time. The system drops the lock when its holder dies."""
    from filelock import FileLock, Timeout

    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(_sibling(target, "lock"))
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise UserError(
            f"Another mmintent process is writing {target}. Wait for it to end, or stop it."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yields a draft that takes the place of `path` only if the block ends well.

    Two writers of one path would share a draft, so the caller holds `exclusive` on it or above it.
    """
    with _draft_folder(path) as folder:
        draft = folder / path.name
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        # safetensors makes a file that only its owner can read, whatever the umask.
        draft.chmod(folder.stat().st_mode & 0o666)
        draft.replace(path)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """As `replacing_file`. Read such a folder through `current_folder`."""
    previous = _sibling(path, "previous")
    with _draft_folder(path) as draft:
        yield draft
        if path.exists():
            shutil.rmtree(previous, ignore_errors=True)
            path.rename(previous)
        draft.rename(path)
        shutil.rmtree(previous, ignore_errors=True)


def remove_file(path: Path) -> None:
    """With any draft of it that a kill left behind."""
    shutil.rmtree(_sibling(path, "draft"), ignore_errors=True)
    path.unlink(missing_ok=True)


def current_folder(path: Path) -> Path:
    """Swapping a folder takes two renames; after a kill between them, the old copy counts."""
    previous = _sibling(path, "previous")
    return previous if previous.exists() and not path.exists() else path


def write_json(path: Path, value: Any) -> None:
    with replacing_file(path) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    with replacing_file(path) as draft:
        draft.write_bytes(msgspec.json.Encoder().encode_lines(rows))


def decode_versioned(data: bytes, kind: type[T], newest: int, place: Path) -> T:
    """Reads a stored JSON record, unless a later release wrote it in a later format."""
    try:
        record = msgspec.json.decode(data, type=dict)
        version = record.get("format_version", 0)
        if version > newest:
            raise UserError(
                f"{place} has format version {version}, and this mmintent reads up to {newest}. "
                "Upgrade mmintent."
            )
        return msgspec.convert(record, kind)
    except msgspec.DecodeError as error:
        raise UserError(f"{place} is damaged: {error}. Delete it and make it again.") from None


@contextmanager
def _draft_folder(path: Path) -> Iterator[Path]:
    """A folder even for one file, to catch the temporary files that libraries put beside it."""
    folder = _sibling(path, "draft")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        with _plain_write_errors(path):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _plain_write_errors(path: Path) -> Iterator[None]:
    """torch, safetensors and tokenizers each report a full disk as an error of their own."""
    try:
        yield
    except (OSError, UserError):
        raise
    except Exception as error:
        rust = re.search(r"\(os error (\d+)\)", str(error))
        if code := int(rust[1]) if rust else getattr(error.__context__, "errno", None):
            raise OSError(code, os.strerror(code), str(path)) from None
        raise


def _sibling(path: Path, role: str) -> Path:
    path = path.absolute()
    return path.with_name(f".{path.name}.{role}")
