"""Fetches the pinned public files, checks them and keeps them in the workspace."""

import http.client
import os
import shutil
import urllib.request
from pathlib import Path

from mmintent.errors import UserError
from mmintent.files import atomic
from mmintent.files.digests import file_sha256
from mmintent.files.tables import read_table
from mmintent.runtime import workspace
from mmintent.runtime.console import notice

ORIGIN = "https://raw.githubusercontent.com"
PINS = workspace.BUNDLED / "sources.tsv"
TIMEOUT_SECONDS = 30


def fetch(group: str, instead: str) -> Path:
    """The folder that holds every pinned file under `group/`.

    `instead` is the way to do without the network, for the error message.
    """
    cache = workspace.home() / "downloads"
    origin = (os.environ.get("MMINTENT_MIRROR") or ORIGIN).rstrip("/")
    pins = read_table(PINS, {column: [column] for column in ("file", "path", "sha256")})
    pins = [pin for pin in pins if pin["file"].startswith(f"{group}/")]
    if not pins:
        raise UserError(f"No download of {group} is known. Use a copy that you have: {instead}")
    with atomic.exclusive(cache / group, wait=True):
        for pin in pins:
            target = cache / pin["file"]
            if not target.exists() or file_sha256(target) != pin["sha256"]:
                _download(f"{origin}/{pin['path']}", pin["sha256"], target, instead)
    return cache / group


def _download(url: str, sha256: str, target: Path, instead: str) -> None:
    notice(f"Downloading {url}")
    with atomic.replacing_file(target) as draft, draft.open("wb") as file:
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
                shutil.copyfileobj(response, file)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise UserError(
                f"Could not download {url} ({getattr(error, 'reason', error)}).\n"
                f"Set MMINTENT_MIRROR to a mirror, or use a copy that you have: {instead}"
            ) from None
        file.flush()
        if file_sha256(draft) != sha256:
            raise UserError(
                f"{url} does not have the pinned SHA-256, so it was not kept.\n"
                f"Try again, or use a copy that you have: {instead}"
            )
