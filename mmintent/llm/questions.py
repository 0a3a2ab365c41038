"""Has each request answered once. Replies are kept in a journal, under the prompt's digest."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from mmintent.llm.budget import Budget
from mmintent.store import journal
from mmintent.store.journal import JournalLine, Reply, Request

# So many replies that all reach the token limit show that the model needs it for thinking.
PATIENCE = 8


class Questions:
    """A job for `run_remote`, which can be given more requests when it is done."""

    def __init__(self, path: Path, budget: Budget, is_answer: Callable[[Reply], bool]) -> None:
        self.path, self.budget, self.is_answer = path, budget, is_answer
        self.replies: dict[str, Reply] = {}
        self.has_answered = False
        self._waiting: deque[Request] = deque()
        self._lacking: set[str] = set()
        self._bytes_read = self._cut_in_a_row = 0

    @property
    def is_always_cut(self) -> bool:
        return self._cut_in_a_row >= PATIENCE and not self.has_answered

    def catch_up(self) -> None:
        """Reads what was written since the last call, by any process. The caller holds the lock."""
        journal.drop_torn_line(self.path)
        unanswered: dict[str, Request] = {}
        for entry in journal.read_journal(self.path, self._bytes_read):
            if entry.request:
                if lost := unanswered.get(entry.id):
                    self.budget.on_failure(lost, maybe_billed=True)
                unanswered[entry.id] = entry.request
                self.budget.on_send(entry.request)
            elif entry.reply:
                self._answered(unanswered.pop(entry.id), entry.reply)
            else:
                self.budget.on_failure(unanswered.pop(entry.id), maybe_billed=False)
        for request in unanswered.values():
            self.budget.on_failure(request, maybe_billed=True)
        self._bytes_read = self.path.stat().st_size if self.path.exists() else 0

    def want(self, requests: Iterable[Request]) -> None:
        new = {request.id: request for request in requests if request.id not in self.replies}
        self._waiting, self._lacking = deque(new.values()), set(new)

    def missing(self) -> set[str]:
        return self._lacking

    def next_request(self) -> Request | None:
        if not self._waiting or self.is_always_cut or not self.budget.allows(self._waiting[0]):
            return None
        request = self._waiting.popleft()
        # What users say to a served model is not ours to keep, so only its size is written.
        sized = replace(
            request, messages=[], unwritten_bytes=request.prompt_bytes - journal.FRAMING_BYTES
        )
        self._append(JournalLine(request.id, request=sized))
        self.budget.on_send(request)
        return request

    def record_reply(self, request: Request, reply: Reply) -> None:
        self._append(JournalLine(request.id, reply=reply))
        self._answered(request, reply)
        self._lacking.discard(request.id)

    def record_failure(self, request: Request, maybe_billed: bool) -> None:
        if not maybe_billed:
            self._append(JournalLine(request.id))
        self.budget.on_failure(request, maybe_billed)
        self._waiting.append(request)

    def _answered(self, request: Request, reply: Reply) -> None:
        self.budget.on_reply(request, reply)
        self.replies[request.id] = reply
        self.has_answered = self.has_answered or self.is_answer(reply)
        self._cut_in_a_row = self._cut_in_a_row + 1 if reply.finish == "length" else 0

    def _append(self, line: JournalLine) -> None:
        journal.append(self.path, line)
        self._bytes_read = self.path.stat().st_size
