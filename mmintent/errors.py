"""The error for a mistake that the user can mend, and the wording its messages share."""

import difflib
from collections.abc import Iterable, Sequence
from importlib.util import find_spec


class UserError(Exception):
    """Bad input or a missing prerequisite. The message gives the place, the cause and the mend."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the choices when none is near."""
    known = list(choices)
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {list_briefly(known, 40)}."


def list_briefly(items: Sequence[object], limit: int = 5, separator: str = ", ") -> str:
    """The first few items and a count of the rest, so that a message stays short."""
    shown = [str(item) for item in items[:limit]]
    if len(items) > limit:
        shown.append(f"and {len(items) - limit:,} more")
    return separator.join(shown)


def bullets(items: Sequence[object], limit: int = 10) -> str:
    return "\n  " + list_briefly(items, limit, "\n  ")


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise UserError(
            f"{purpose} needs {list_briefly(missing)}. In mmintent's folder, run: "
            f"pip install '.[{extra}]'"
        )
