"""Tells the files that `report` wrote from anyone else's.

The page lists the digests of the tables beside it, so an edited or replaced table is not ours.
"""

import hashlib
import re
from pathlib import Path

from mmintent.errors import UserError, list_briefly
from mmintent.files.digests import file_sha256

_PAGE = b'name="generator" content="mmintent'
_DIGESTS = re.compile(rb'name="mmintent-tables" content="([0-9a-f ]*)"')
# A page from release 0.1.0 lists no digests. Its tables are known by how they start.
_OPENINGS = re.compile(rb"## .*: results\r?\n|% Needs \\usepackage|table,row,column,value,plus_m")


def digest_of(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()


def check_ours(page: Path, tables: list[Path]) -> list[str]:
    """Refuses if any of the files is another's. Returns the digests of the tables that exist."""
    written = page.read_bytes() if page.is_file() else b""
    listed = _DIGESTS.search(written)
    present = {path: file_sha256(path) for path in tables if path.exists()}

    def is_ours(path: Path) -> bool:
        if listed:
            return present[path].encode() in listed[1].split()
        return _PAGE in written and bool(_OPENINGS.match(path.read_bytes()))

    taken = [page] if page.exists() and _PAGE not in written else []
    if taken := taken + [path for path in present if not is_ours(path)]:
        raise UserError(
            f"{list_briefly(taken)} would be overwritten, and report did not leave it so. "
            "Choose another --out."
        )
    return list(present.values())
