"""Builds each request's messages from a style file. A request depends only on its number."""

import json
import random
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from mmintent.errors import UserError, suggest
from mmintent.files.typed import load_dataclass
from mmintent.files.yaml_files import read_yaml
from mmintent.runtime import workspace
from mmintent.store.journal import Request
from mmintent.store.marks import words_mark
from mmintent.synthetic.cleaning import MAX_CHARACTERS
from mmintent.synthetic.intents import Intent, IntentSet

FOLDER = workspace.PROMPTS / "styles"
# An utterance's share of the reply's token limit, with its quotes or number.
TOKENS_PER_UTTERANCE = 48
# A local model's reply is begun for it with this many examples, since a small model goes on with a
# list far better than it follows instructions.
OPENING_EXAMPLES = 3


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Style:
    priming: list[Message]
    # Paragraphs with `$name` fields. One whose field has nothing to say is left out.
    request: list[str]
    # The wording of `$format`, for `json` and for `list`.
    formats: dict[str, str]
    demonstrations: Annotated[int, Meta(ge=0)] = 20
    rotate: bool = False
    # More fields, each drawn afresh for every request.
    attributes: dict[str, Annotated[list[str], Meta(min_length=1)]] = field(default_factory=dict)


def load_style(style: str | Path) -> Style:
    shipped = {path.stem: path for path in FOLDER.glob("*.yaml")}
    path = shipped.get(str(style), Path(style).expanduser())
    if not path.is_file():
        raise UserError(f"There is no prompt style {style}. {suggest(str(style), sorted(shipped))}")
    return load_dataclass(Style, read_yaml(path), place=path)


@dataclass(frozen=True)
class Prompter:
    intents: IntentSet
    style: Style
    per_request: int
    reply_format: Literal["json", "list"]
    seed: int
    opening_examples: int = OPENING_EXAMPLES

    @property
    def token_limit(self) -> int:
        """Enough for a reply's utterances, with nothing for thinking."""
        return self.per_request * TOKENS_PER_UTTERANCE

    def request(self, intent: Intent, number: int) -> Request:
        drawn = random.Random(f"{self.seed}/{intent.name}/{number}")
        for_examples = drawn if self.style.rotate else random.Random(f"{self.seed}/{intent.name}")
        usable = [text for text in intent.examples if len(text) <= MAX_CHARACTERS]
        shown = for_examples.sample(usable, min(self.style.demonstrations, len(usable)))
        descriptions = {other.name: other.description for other in self.intents.intents}
        fields = {name: drawn.choice(values) for name, values in self.style.attributes.items()}
        fields |= {
            "intent": intent.name,
            "description": intent.description,
            "setting": self.intents.setting,
            "count": str(self.per_request),
            # Quoted, so that an example cannot pass for an instruction.
            "examples": "\n".join(json.dumps(text, ensure_ascii=False) for text in shown),
            "confusable": "\n".join(
                f"- {name}: {descriptions[name]}".removesuffix(": ") for name in intent.confusable
            ),
            "format": self.style.formats.get(self.reply_format, ""),
            **_lengths(shown),
        }
        paragraphs = []
        # One pass of substitution, so a `$` in a user's text stays a `$`.
        for template in map(Template, self.style.request):
            names = template.get_identifiers()
            for name in set(names) - fields.keys():
                raise UserError(f"The prompt style has no field ${name}. {suggest(name, fields)}")
            if all(fields[name] for name in names):
                paragraphs.append(template.safe_substitute(fields).strip())
        turns = [*self.style.priming, Message("user", "\n\n".join(paragraphs))]
        if self.reply_format == "list":
            turns.append(Message("assistant", _list_opening(shown[: self.opening_examples])))
        return Request(
            f"{intent.name}/{number}",
            intent.name,
            [{"role": turn.role, "content": turn.content.strip()} for turn in turns],
            self.token_limit,
            list(map(words_mark, shown)),
            self.intents.briefs[intent.name],
        )


def _list_opening(examples: list[str]) -> str:
    items = [*(json.dumps(text, ensure_ascii=False) for text in examples), '"']
    return "\n".join(f"{number}. {item}" for number, item in enumerate(items, start=1))


def _lengths(examples: list[str]) -> dict[str, str]:
    """The real utterances' lengths in words, where there are enough of them to tell."""
    names = ("shortest", "typical", "longest")
    words = [len(text.split()) for text in examples]
    # A script written without spaces looks like one word a line.
    if len(words) < 3 or max(words) == 1:
        return dict.fromkeys(names, "")
    quantiles = np.quantile(words, [0.1, 0.5, 0.9])
    return {name: f"{value:.0f}" for name, value in zip(names, quantiles, strict=True)}
