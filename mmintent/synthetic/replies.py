"""Reads the utterances out of a model's reply: JSON, or a plain or numbered list."""

import re
from itertools import islice, pairwise
from typing import Any

from mmintent.language.text import clean_text
from mmintent.llm.thinking import split_answer
from mmintent.store.journal import Reply

# How a model talks to itself about its task. Only text around a list is held against this.
_PLANNING = re.compile(
    r"\bthe user\b|\b(?:i|we) (?:need|should|must|have to|will|could)\b"
    r"|\blet(?:'s| us| me(?! know))|^\W*(?:okay|ok|alright|hmm+|wait|first|so),"
    r"|\b(?:think\w*|plan\w*|draft\w*|brainstorm\w*)\b",
    re.IGNORECASE,
)
_ABOUT_THE_TASK = re.compile(r"\b(?:the user|utterances|intent|json)\b|\*\*.*:", re.IGNORECASE)
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,\s*(?=[\]}])')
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
# A reply can quote the shape that it was asked for, with this many stand-ins for utterances.
QUOTED_SHAPE_ITEMS = 2
MOST_JSON_STARTS = 200
# A longer text is dropped anyway, and unwrapping it could take long.
LONGEST_QUOTED = 1000


def read_utterances(reply: Reply) -> list[str]:
    """Without their list markers and quotes. Of a reply that was cut short, the whole ones."""
    if reply.finish == "refusal":
        return []
    answer, has_thought = split_answer(reply)
    # A chat template can open the thinking itself, so a cut reply may be notes with no tag at all.
    # And some servers send the answer itself as reasoning.
    may_be_notes = not has_thought and (reply.is_cut or not reply.content.strip())
    ends_in_json = not reply.is_cut and answer.rstrip("` \n").endswith(("}", "]"))
    if found := _last_json_list(answer):
        start, texts = found
        is_answer = not may_be_notes or ends_in_json or _is_opening(answer[:start])
        return _tidied(texts) if is_answer else []
    lines = answer.split("\n")[: -1 if reply.is_cut else None]
    if may_be_notes and not _is_bare_list(lines):
        return []
    items = [_without_marker(clean_text(line)) for line in _list_lines(lines)]
    texts = _tidied(items or _from_plain_list("\n".join(lines)))
    # Such a line opens a part of the list.
    return [text for text in texts if not text.endswith(":")]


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


def _is_opening(text: str) -> bool:
    """Whether it is nothing, or one line such as `Here they are:`."""
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("```")]
    return not lines or (
        len(lines) == 1 and bool(_OPENING.match(lines[0]) or not _PLANNING.search(lines[0]))
    )


def _is_note(line: str) -> bool:
    is_opening = _OPENING.match(line) or _CLOSING.match(line)
    return bool(_PLANNING.search(line) and _ABOUT_THE_TASK.search(line) and not is_opening)


def _is_bare_list(lines: list[str]) -> bool:
    first = next((at for at, line in enumerate(lines) if _LIST_ITEM.match(line)), None)
    if first is None or not _is_opening("\n".join(lines[:first])):
        return False
    rest = filter(str.strip, lines[first:])
    return all(_LIST_ITEM.match(line) and not _ABOUT_THE_TASK.search(line) for line in rest)


def _list_lines(lines: list[str]) -> list[str]:
    """The lines with a marker. Where the model plans between lists, only those of the last."""
    last = max((at for at, line in enumerate(lines) if _LIST_ITEM.match(line)), default=0)
    prose = [at for at in range(last) if lines[at].strip() and not _LIST_ITEM.match(lines[at])]
    first = prose[-1] if any(_PLANNING.search(lines[at]) for at in prose) else 0
    return [line for line in lines[first:] if _LIST_ITEM.match(line)]


def _last_json_list(text: str) -> tuple[int, list[str]] | None:
    """Where it starts, and its texts. Notes can quote the shape, or draft a list, before it."""
    starts = [
        m.start(m.lastindex or 0) for m in islice(_JSON_START.finditer(text), MOST_JSON_STARTS)
    ]
    lists = [(start, texts) for start in starts if (texts := _from_json(text[start:]))]
    full = [(start, texts) for start, texts in lists if len(texts) > QUOTED_SHAPE_ITEMS]
    if full or not any(map(_LIST_ITEM.match, text.split("\n"))):
        return (full or lists or [(0, [])])[-1] if starts else None
    return None


def _tidied(items: list[str]) -> list[str]:
    """The items without quotes, and without markers if all have them in sequence: `3. Mai` is a
    date.
    """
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
        mended = _STRING_OR_TRAILING_COMMA.sub(lambda match: match[1] or "", text)
        value: Any = jiter.from_json(mended.encode(errors="replace"), partial_mode=True)
    except ValueError:
        return []
    if isinstance(value, dict):
        lists = (found for found in value.values() if isinstance(found, list))
        value = value.get("utterances") or next(lists, [])
    items = value if isinstance(value, list) else []
    texts = (i.get("text") or i.get("utterance") if isinstance(i, dict) else i for i in items)
    return [text for text in texts if isinstance(text, str) and text not in ("...", "…")]


def _from_plain_list(text: str) -> list[str]:
    paragraphs = [part.strip().split("\n") for part in re.split(r"\n\s*\n", text) if part.strip()]
    lines = [line for paragraph in paragraphs for line in paragraph]
    if len(lines) < SHORTEST_PLAIN_LIST or _REFUSAL.search(lines[0]) or text.lstrip()[0] in "<{":
        return []
    if len(paragraphs) > 1 and any(_is_note(line) for line in lines):
        paragraphs = paragraphs[-1:]
        lines = paragraphs[0]
    if len(lines) < SHORTEST_PLAIN_LIST or any(map(_is_note, lines)):
        return []
    longest = max(paragraphs, key=len)
    if len(longest) > len(lines) / 2:
        lines = longest
    return lines[bool(_OPENING.match(lines[0])) : len(lines) - bool(_CLOSING.match(lines[-1]))]
