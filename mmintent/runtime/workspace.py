"""Where state lives, and where the data that ships with the package lies."""

import os
import re
from pathlib import Path

from mmintent.errors import UserError

PACKAGE = Path(__file__).parents[1]
BUNDLED = PACKAGE / "data"
# A wheel has these two inside the package, and a checkout has them beside it.
RECIPES, PROMPTS = (
    BUNDLED / name if (BUNDLED / name).is_dir() else PACKAGE.parent / name
    for name in ("recipes", "prompts")
)
# The built-in corpora, each with its length limits.
BUILT_IN_CORPORA = RECIPES / "corpora.yaml"


def home() -> Path:
    return Path(os.environ.get("MMINTENT_HOME") or "workspace").expanduser()


def checked_name(name: str) -> str:
    """A corpus name in lower case. It becomes a folder name, so one that could leave the workspace
    is refused.
    """
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UserError(
            f"{name!r} cannot name a corpus. Use letters, digits, '-', '_' and '.', as in: "
            "mmintent prepare my-corpus --source FILE"
        )
    return name.lower()
