"""The built-in corpora. Each file here names its own in `READERS`."""

import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path

from mmintent.corpora.source import Source


def built_in_readers() -> dict[str, Callable[[Path], Source]]:
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return {name: read for module in modules for name, read in module.READERS.items()}
