"""Writing so that a kill, a full disk or a second writer never leaves half a result."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmintent.errors import UserError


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
        yield folder / path.name
        _put_in_place(folder / path.name, path)


@contextmanager
def replacing_files(stem: Path) -> Iterator[Path]:
    """As `replacing_file`, for any files. Yields a folder, whose content ends up beside `stem`."""
    with _draft_folder(stem) as folder:
        yield folder
        for draft in sorted(filter(Path.is_file, folder.rglob("*"))):
            path = stem.parent / draft.relative_to(folder)
            path.parent.mkdir(parents=True, exist_ok=True)
            _put_in_place(draft, path)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """As `replacing_file`. Read such a folder through `current_folder`."""
    previous = _sibling(path, "previous")
    with _draft_folder(path) as draft:
        yield draft
        for file in filter(Path.is_file, draft.iterdir()):
            _follow_umask(file)
        if path.exists():
            shutil.rmtree(previous, ignore_errors=True)
            path.rename(previous)
        draft.rename(path)
        shutil.rmtree(previous, ignore_errors=True)


def remove_file(path: Path) -> None:
    """Deletes a file, and any draft of it that a kill left behind."""
    shutil.rmtree(_sibling(path, "draft"), ignore_errors=True)
    path.unlink(missing_ok=True)


def current_folder(path: Path) -> Path:
    """Where a folder can be read. After a kill in the middle of `replacing_folder`, that is its old
    copy.
    """
    previous = _sibling(path, "previous")
    return previous if previous.exists() and not path.exists() else path


@contextmanager
def _draft_folder(path: Path) -> Iterator[Path]:
    """A hidden folder for drafts, which also catches the temporary files that libraries put beside
    them.
    """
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
    """Raises OSError for a full disk, which torch, safetensors and tokenizers each report their own
    way.
    """
    try:
        yield
    except (OSError, UserError):
        raise
    except Exception as error:
        rust = re.search(r"\(os error (\d+)\)", str(error))
        if code := int(rust[1]) if rust else getattr(error.__context__, "errno", None):
            raise OSError(code, os.strerror(code), str(path)) from None
        raise


def _put_in_place(draft: Path, path: Path) -> None:
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    _follow_umask(draft)
    draft.replace(path)


def _follow_umask(draft: Path) -> None:
    """safetensors, for one, makes a file that only its owner can read."""
    draft.chmod(draft.parent.stat().st_mode & 0o666)


def _sibling(path: Path, role: str) -> Path:
    path = path.absolute()
    return path.with_name(f".{path.name}.{role}")
