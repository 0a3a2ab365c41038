"""Writes docs/reference.md from the code: `python -m scripts.write_reference`."""

import dataclasses
import inspect
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import mmintent
from mmintent import config
from mmintent.cli import main
from mmintent.files.recipes import method_names
from mmintent.llm.answering import Connection
from mmintent.models.registry import settings_class

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
OPENING = """\
# Reference

[Commands](#commands), [settings](#settings) and the [Python API](#python-api). \
`python -m scripts.write_reference` writes this page from the code."""
GROUPS = {
    "The run": ("", config.Config),
    "Text": ("text.", config.Text),
    "Audio, and likewise `video.`": ("audio.", config.Media),
    "Each stage: `train.` for the main one, and `assist.`": ("train.", config.Stage),
    "The main stage alone": ("train.", config.Train),
    "The assist stage alone": ("assist.", config.Assist),
}


def commands() -> Iterator[str]:
    yield "## Commands"
    for name, command in main.commands.items():
        context = click.Context(
            command, info_name=f"mmintent {name}", terminal_width=100, **main.context_settings
        )
        yield f"### {name}\n\n```text\n{command.get_help(context)}\n```"


def field_comments(kind: type) -> dict[str, str]:
    """The fields that the class itself declares, each with the comment above it."""
    found = re.findall(r"((?: +# .*\n)*) {4}(\w+): ", inspect.getsource(kind))
    fields = {field.name for field in dataclasses.fields(kind)}
    comments = {name: re.sub(r"\s*# ", " ", lines).strip() for lines, name in found}
    return {name: comment for name, comment in comments.items() if name in fields}


def as_typed(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def settings_table(kind: type, prefix: str) -> str:
    rows, hints = ["| key | default | meaning |", "|---|---|---|"], typing.get_type_hints(kind)
    for name, comment in field_comments(kind).items():
        if dataclasses.is_dataclass(hints[name]) or name == "model":
            continue
        default = getattr(kind, name, None)
        if typing.get_origin(hints[name]) is typing.Literal:
            comment += f" One of {', '.join(f'`{v}`' for v in typing.get_args(hints[name]))}."
        shown = "" if default in (None, ()) else f"`{as_typed(default)}`"
        rows.append(f"| `{prefix}{name}` | {shown} | {comment.strip()} |")
    return "\n".join(rows)


def settings() -> Iterator[str]:
    yield "## Settings"
    yield "A recipe changes these defaults; `mmintent recipes METHOD/CORPUS` prints the result."
    for title, (prefix, kind) in GROUPS.items():
        yield f"### {title}\n\n{settings_table(kind, prefix)}"
    for method in method_names():
        kind = settings_class(config.Config(method, "any"))
        yield f"### The method `{method}`\n\n{settings_table(kind, 'model.')}"
    yield f"### How `chat` reaches its model\n\n{settings_table(Connection, 'model.')}"


def described(title: str, function: Any) -> str:
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    ]
    return f"```text\n{title}{inspect.Signature(parameters)}\n\n{inspect.getdoc(function)}\n```"


def python_api() -> Iterator[str]:
    yield "## Python API"
    for name in sorted(mmintent.__all__, key=lambda name: (name[0].isupper(), name)):
        public = getattr(mmintent, name)
        yield f"### mmintent.{name}"
        if inspect.isfunction(public):
            yield described(name, public)
            continue
        yield inspect.getdoc(public) or ""
        if dataclasses.is_dataclass(public):
            members = field_comments(public) | {
                key + "()" * inspect.isfunction(member): " ".join((member.__doc__ or "").split())
                for key, member in vars(public).items()
                if key[0] != "_" and (inspect.isfunction(member) or isinstance(member, property))
            }
            yield "\n".join(f"- `{key}`: {text}".rstrip(": ") for key, text in members.items())
        elif name == "Predictor":
            yield described(name, public.__init__)
            yield described("predictor", public.__call__)


def reference() -> str:
    return "\n\n".join([OPENING, *commands(), *settings(), *python_api()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
