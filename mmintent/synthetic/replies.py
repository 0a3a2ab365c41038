"""Reads the utterances out of a model's reply: JSON, or a plain or numbered list."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from mmintent.text import clean_text

_THINKING = re.compile(r"<think>.*?(?:</think>|$)", re.DOTALL)
_JSON_START = re.compile(r'\{\s*"[^"\n]*"\s*:|^\s*(?:```\w*\s*)?(\[\s*["{])', re.MULTILINE)
_LIST_ITEM = re.compile(r"\s*(?:\(?\d{1,3}[.)](?!\d)|[-*•]\s)")
_MARKER = re.compile(
    r"\(?(\d{1,3})[.)](?:\s+|(?=[^\d\s]))|#(\d{1,3})[.:]?\s+|[-*•–]\s+"
    r"|(?:utterance|example|sentence)\s*#?\d*\s*:\s*",
    re.IGNORECASE,
)
_WRAPPERS = {'"': '"', "“": "”", "'": "'", "‘": "’", "«": "»", "「": "」", "**": "**", "`": "`"}
_REFUSAL = re.compile(
    r"\b(?:can['’]?t|cannot|unable to|won['’]t)\b.{0,40}"
    r"\b(?:(?:this|that|your) request|(?:assist|comply) with|generate|such content)",
    re.IGNORECASE,
)
_OPENING = re.compile(r"(?:sure|certainly|of course|okay)\b.*\bhere\b|here (?:are|you go)\b", re.I)
_CLOSING = re.compile(r"let me know if you|(?:i )?hope (?:these|this|that) help", re.IGNORECASE)
# Fewer lines than this, unnumbered, are the model talking rather than a list.
SHORTEST_PLAIN_LIST = 3
# A longer text is dropped anyway, and unwrapping it could take long.
LONGEST_QUOTED = 1000


@dataclass(frozen=True)
class Reply:
    content: str
    # The API's finish reason, or `refusal`.
    finish: str
    input_tokens: int
    output_tokens: int
    # False where the server reported no usage, so the counts are estimates.
    counted: bool = True


def read_utterances(reply: Reply) -> list[str]:
    """Without their list markers and quotes. Of a reply that was cut short, the whole ones."""
    if reply.finish == "refusal":
        return []
    content = _THINKING.sub("", reply.content)
    if start := _JSON_START.search(content):
        return _tidied(_from_json(content[start.start(start.lastindex or 0) :]))
    lines = content.split("\n")
    if reply.finish in ("length", "content_filter"):
        lines = lines[:-1]
    items = [_without_marker(clean_text(line)) for line in lines if _LIST_ITEM.match(line)]
    found = _tidied(items or _from_plain_list("\n".join(lines)))
    # Such a line opens a part of the list.
    return [text for text in found if not text.endswith(":")]


def unquoted(text: str) -> str:
    """Without the quotation marks or emphasis around the whole of it."""
    for opening, closing in _WRAPPERS.items():
        if text.startswith(opening) and len(text) < LONGEST_QUOTED:
            inner, closed, rest = text[len(opening) :].rpartition(closing)
            # In `"Stop," he said, "now."` the first and last marks are not a pair.
            if closed and rest in ("", ",", ".") and (closing in "'’" or closing not in inner):
                return unquoted(inner.strip())
    # A lone mark after a number is inches.
    return text.strip('"') if text.count('"') == 1 and not text[-2:-1].isdigit() else text


def _tidied(items: list[str]) -> list[str]:
    """`3. Mai` starts like an item, so markers go only where all have them, counting up."""
    items = list(map(clean_text, items))
    markers = [_MARKER.match(item) for item in items]
    if len(items) > 1 and all(markers):
        numbers = [int(n) for marker in markers if marker for n in marker.groups() if n]
        if all(later == earlier + 1 for earlier, later in pairwise(numbers)):
            items = list(map(_without_marker, items))
    return list(map(unquoted, items))


def _without_marker(item: str) -> str:
    marker = _MARKER.match(item)
    return item[marker.end() :] if marker else item


def _from_json(text: str) -> list[str]:
    # Training reads journals, on machines that lack it.
    import jiter

    try:
        value: Any = jiter.from_json(text.encode(errors="replace"), partial_mode=True)
    except ValueError:
        return []
    if isinstance(value, dict):
        lists = (found for found in value.values() if isinstance(found, list))
        value = value.get("utterances") or next(lists, [])
    items = value if isinstance(value, list) else []
    texts = (i.get("text") or i.get("utterance") if isinstance(i, dict) else i for i in items)
    return [text for text in texts if isinstance(text, str)]


def _from_plain_list(text: str) -> list[str]:
    paragraphs = [part.strip().split("\n") for part in re.split(r"\n\s*\n", text) if part.strip()]
    lines = [line for paragraph in paragraphs for line in paragraph]
    if len(lines) < SHORTEST_PLAIN_LIST or _REFUSAL.search(lines[0]) or text.lstrip()[0] in "<{":
        return []
    longest = max(paragraphs, key=len)
    if len(longest) > len(lines) / 2:
        lines = longest
    return lines[bool(_OPENING.match(lines[0])) : len(lines) - bool(_CLOSING.match(lines[-1]))]
