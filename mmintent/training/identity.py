"""What makes two sets of seeds one run: the same settings, inputs and behaviour of the code."""

import dataclasses
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from mmintent.config import Config, as_plain, flatten
from mmintent.errors import UserError
from mmintent.files.digests import short_digest
from mmintent.models.registry import idle_keys, method_revision, settings_class
from mmintent.runtime import workspace
from mmintent.store.run import MANIFEST, read_manifest

# Raise this with any change that makes the same settings and seed train or score differently for
# every method. For one method, raise the `REVISION` in its file.
TRAINING_REVISION = 1
CODE = "the code's revision"

# By dotted key: the settings, with a digest in place of each input.
Identity = dict[str, Any]


def identity_of(config: Config, digests: dict[str, Any]) -> Identity:
    """Inputs count by their `digests`, not by where they lie. Seeds can be added to a run."""
    identity = flatten(as_plain(config)) | digests
    for key in ("seeds", "log_with", *idle_keys(config)):
        del identity[key]
    return identity | {CODE: [TRAINING_REVISION, method_revision(config)]}


def differences(before: Identity, now: Identity, config: Config) -> list[str]:
    """A setting that one of them is too old to have is taken to be at its default."""
    defaults = _defaults(config)
    return [
        key
        for key in before | now
        if before.get(key, defaults.get(key)) != now.get(key, defaults.get(key))
    ]


def usual_folder(identity: Identity, config: Config) -> Path:
    """The run's folder in the workspace, whichever release named it."""
    runs, stem = workspace.home() / "runs", f"{config.method}-{config.corpus}"
    for manifest in sorted(runs.glob(f"{stem}-{'[0-9a-f]' * 8}/{MANIFEST}")):
        with suppress(UserError):
            if not differences(read_manifest(manifest.parent).identity, identity, config):
                return manifest.parent
    telling = {key: identity[key] for key in differences({}, identity, config)}
    return runs / f"{stem}-{short_digest(telling)[:8]}"


def _defaults(config: Config) -> Identity:
    of_method = {
        field.name: msgspec.to_builtins(field.default)
        for field in dataclasses.fields(settings_class(config))
        if field.default is not dataclasses.MISSING
    }
    # A run with no assist set has no digest of one.
    unset = {"assist.data": None, CODE: [1, 1]}
    return flatten(as_plain(Config("", "", model=of_method))) | unset
