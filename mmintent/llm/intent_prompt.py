"""The messages that ask a chat model for an utterance's intent."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from string import Template
from typing import Self

from mmintent.files.typed import load_dataclass
from mmintent.files.yaml_files import read_yaml
from mmintent.runtime import workspace

WORDING = workspace.PROMPTS / "chat.yaml"
# Far more than anyone says in one turn. It bounds what one row can cost.
MOST_CHARACTERS = 4000
# What opens a chat template's own tokens, such as <|im_end|>, <video> and [INST].
_TAG_OPENING = re.compile(r"<(?![\s\d])|\[(?=/?[A-Z_]{2,}\])")


@dataclass(frozen=True)
class Wording:
    system: str
    out_of_scope: str
    demonstrations: str
    context: str
    utterance: str
    answer: str


@cache
def load_wording() -> Wording:
    return load_dataclass(Wording, read_yaml(WORDING), place=WORDING)


@dataclass(frozen=True)
class IntentPrompt:
    # Each intent's description or an empty string, by its name, in the order of showing.
    intents: dict[str, str]
    wording: Wording

    @classmethod
    def of(
        cls, names: Sequence[str], out_of_scope: str | None, descriptions: dict[str, str]
    ) -> Self:
        wording = load_wording()
        about = ({out_of_scope: wording.out_of_scope} if out_of_scope else {}) | descriptions
        return cls({name: about.get(name, "") for name in names}, wording)

    def messages(
        self, text: str, turns: Sequence[str] = (), examples: Sequence[tuple[str, str]] = ()
    ) -> list[dict[str, str]]:
        """`turns` come the latest first. Each of the `examples` is a text and its intent."""
        wording, lines = self.wording, []
        if examples:
            lines.append(wording.demonstrations)
            lines += [
                f"{_quoted(shown)} {wording.answer} {inert(name)}" for shown, name in examples
            ]
        if turns:
            lines += [wording.context, *map(_quoted, reversed(turns))]
        lines.append(Template(wording.utterance).substitute(text=_quoted(text)))
        listed = (f"- {name}: {about}".removesuffix(": ") for name, about in self.intents.items())
        system = Template(wording.system).substitute(intents=inert("\n".join(listed)))
        return [
            {"role": "system", "content": system.strip()},
            {"role": "user", "content": "\n".join(lines)},
        ]

    def are_cut(self, texts: Sequence[str]) -> list[bool]:
        return [len(text) > MOST_CHARACTERS for text in texts]


def inert(text: str) -> str:
    """With JSON's escape for each character that could open a template's token."""
    return _TAG_OPENING.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _quoted(text: str) -> str:
    return inert(json.dumps(text[:MOST_CHARACTERS], ensure_ascii=False))
