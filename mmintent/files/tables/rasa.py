"""Rasa's training data (`nlu.yml`), as a table of text and label."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmintent.errors import UserError
from mmintent.files.tables import headers
from mmintent.files.tables.headers import Headings, NumberedRows
from mmintent.files.yaml_files import read_yaml

# `[helmet](item)`, `[helmet]{"entity": "item"}` and `[helmet][{"entity": "item"}, ...]`
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\s*\{[^\[\]]*\])")
_BULLET = re.compile(r"^\s*-\s*")


def is_rasa(content: dict[str, Any]) -> bool:
    return isinstance(content.get("nlu"), list)


def rasa_rows(path: Path, required: Headings, wanted: Headings | None) -> NumberedRows:
    content = read_yaml(path)
    if not is_rasa(content):
        raise UserError(f"{path} has no `nlu:` list. The only YAML that holds rows is Rasa's.")
    header = ["text", "label"]
    headers.wanted_headings(path, header, required, wanted)
    lines, line = path.read_text(encoding="utf-8", errors="replace").split("\n"), 0
    rows: list[tuple[int, list[str]]] = [(0, header)]
    for intent, example in _examples(path, content["nlu"]):
        # The parsed file has no line numbers, but its examples come in order.
        start = example.partition("\n")[0]
        below = (at + 1 for at in range(line, len(lines)) if lines[at].rstrip().endswith(start))
        line = next(below, line)
        rows.append((line, [_ENTITY.sub(r"\1", example), intent]))
    return rows


def _examples(path: Path, entries: list[Any]) -> Iterator[tuple[str, str]]:
    """Synonyms, patterns and lookup tables stand in the same list, and hold no utterances."""
    for entry in entries:
        if not (isinstance(entry, dict) and "intent" in entry):
            continue
        examples = entry.get("examples", "")
        if isinstance(examples, str):
            examples = [_BULLET.sub("", line) for line in examples.splitlines() if line.strip()]
        for example in examples if isinstance(examples, list) else [None]:
            text = example.get("text") if isinstance(example, dict) else example
            if not isinstance(text, str):
                raise UserError(f"{path}: an example of {entry['intent']} has no text.")
            yield str(entry["intent"]), text.strip()
