"""Parts a reasoning model's answer from its thinking."""

import re

from mmintent.store.journal import Reply

_TAGS = "think|thinking|thought|reasoning"
_START = re.compile(rf"[<\[◁](?:{_TAGS})[>\]▷]|<\|channel\|>analysis", re.IGNORECASE)
_END = re.compile(
    rf"[<\[◁]/(?:{_TAGS})[>\]▷]|<\|channel\|>final[^\n]{{0,40}}?<\|message\|>", re.IGNORECASE
)


def split_answer(reply: Reply) -> tuple[str, bool]:
    """What follows the thinking, and whether any thinking was seen to end."""
    *thinking, answer = _END.split(reply.content.strip() or reply.reasoning)
    return _START.split(answer)[0], bool(thinking)
