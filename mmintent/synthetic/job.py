"""A generation job's state: what is kept, what to ask for next, and when to give up."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field, replace
from pathlib import Path

from mmintent.language.text import text_key
from mmintent.llm.budget import Budget
from mmintent.store import journal
from mmintent.store.journal import JournalLine, Reply, Request
from mmintent.synthetic.cleaning import PROMPTED_WITH_HELD_OUT, Pool
from mmintent.synthetic.edits import Edits, OutputRow, row_key
from mmintent.synthetic.intents import Intent
from mmintent.synthetic.prompts import Prompter
from mmintent.synthetic.replies import read_utterances
from mmintent.synthetic.tracing import request_of

# An intent is given up when this many replies in a row brought under 2% of what they asked for.
PATIENCE = 15
LEAST_YIELD = 0.02
# The whole job is given up when this many replies hold no list, and none has held one.
PATIENCE_FOR_A_LIST = 6
# Thinking counts against a reply's token limit, which grows by this factor while it is cut short.
LIMIT_GROWTH, MOST_TOKENS = 4, 32_000
# Why a reply brought no utterance.
REFUSED, CUT, NO_LIST = "refused", "cut before the answer", "without a list"


@dataclass
class _Demand:
    intent: Intent
    asked: int = 0
    in_flight: int = 0
    fruitful_replies: int = 0
    # How many new utterances each of the latest replies brought.
    yields: deque[int] = field(default_factory=lambda: deque(maxlen=PATIENCE))
    # For each of them, why it held no utterance at all, or nothing.
    causes: deque[str] = field(default_factory=lambda: deque(maxlen=PATIENCE))
    # The new utterances to expect from one more reply, and their standard deviation.
    mean: float = 0.0
    deviation: float = 0.0


class Job:
    def __init__(
        self,
        prompter: Prompter,
        wanted: dict[str, int],
        path: Path,
        budget: Budget,
        edits: Edits,
        fixed_token_limit: int | None = None,
    ) -> None:
        """Replays the journal at `path`, so a job that was killed goes on where it stopped."""
        intents = prompter.intents
        self.prompter, self.wanted, self.path, self.edits = prompter, wanted, path, edits
        self.budget, self.usage = budget, budget.usage
        self.token_limit = fixed_token_limit or prompter.token_limit
        self._most_tokens = fixed_token_limit or MOST_TOKENS
        examples = [(text, intent.name) for intent in intents.intents for text in intent.examples]
        held_out = intents.corpus.held_out_keys if intents.corpus else frozenset()
        self.pool = Pool(held_out, [*intents.train_rows, *examples])
        self.empty_replies: Counter[str] = Counter()
        self.given_up: dict[str, str] = {}
        self.out_of_budget = self.has_answered = False
        # In this run, the replies that brought no utterance at the final token limit, by cause.
        self.barren_replies: Counter[str] = Counter()
        self._demands = {
            intent.name: _Demand(intent, mean=prompter.per_request) for intent in intents.intents
        }
        # By request: what its prompt showed, and why its reply may no longer be used.
        self.demonstrations: dict[str, list[str]] = {}
        self._unusable: dict[str, str] = {}
        self._own_keys = {text_key(edits.rows[key]["text"]) for key in edits.own}
        self._replay()
        self.own_rows = self._usable_own_rows()

    def missing(self) -> dict[str, int]:
        gaps = {
            name: count - len(self.pool.kept[name]) - len(self.own_rows[name])
            for name, count in self.wanted.items()
        }
        return {name: gap for name, gap in gaps.items() if gap > 0}

    def next_request(self) -> Request | None:
        """For the intent that lacks the most, counting what the requests in flight should bring."""
        unread = self.barren_replies[CUT] + self.barren_replies[NO_LIST]
        if unread >= PATIENCE_FOR_A_LIST and not self.has_answered:
            return None
        needs = {
            name: gap - d.in_flight * d.mean + 2 * d.deviation * math.sqrt(d.in_flight)
            for name, gap in self.missing().items()
            if (d := self._demands[name]).in_flight < self._allowance(d)
            and name not in self.given_up
        }
        name = max(needs, key=needs.__getitem__, default=None)
        if name is None or needs[name] <= 0:
            return None
        demand = self._demands[name]
        request = self.prompter.request(demand.intent, demand.asked)
        request = replace(request, max_tokens=self.token_limit)
        self.out_of_budget = not self.budget.allows(request)
        if self.out_of_budget:
            return None
        journal.append(self.path, JournalLine(request.id, request=request))
        self._sent(request)
        return request

    def record_reply(self, request: Request, reply: Reply) -> None:
        journal.append(self.path, JournalLine(request.id, reply=reply))
        demand = self._demands[request.label]
        fresh, cause = self._answered(request, reply)
        if cause == CUT and request.max_tokens < self.token_limit:
            return
        if cause:
            self.barren_replies[cause] += 1
        demand.causes.append(cause)
        demand.yields.append(fresh)
        demand.fruitful_replies += fresh > 0
        demand.mean = sum(demand.yields) / len(demand.yields)
        demand.deviation = math.dist(demand.yields, [demand.mean] * len(demand.yields))
        demand.deviation /= math.sqrt(len(demand.yields))
        asked_for = PATIENCE * self.prompter.per_request
        if len(demand.yields) == PATIENCE and sum(demand.yields) < LEAST_YIELD * asked_for:
            causes = Counter(filter(None, demand.causes)).most_common()
            self.given_up[request.label] = "; ".join(
                [f"its last {PATIENCE} replies brought {sum(demand.yields)} new utterances"]
                + [f"{count} {cause}" for cause, count in causes]
            )

    def main_cause(self) -> str:
        """Why most of the latest replies for the intents that fell short held no utterance."""
        causes = Counter(cause for name in self.missing() for cause in self._demands[name].causes)
        return max(causes, key=causes.__getitem__, default="")

    def record_failure(self, request: Request, maybe_billed: bool) -> None:
        if not maybe_billed:
            journal.append(self.path, JournalLine(request.id))
        self._failed(request, maybe_billed)

    def _allowance(self, demand: _Demand) -> int:
        """The most requests that an intent may have in flight, so that one which yields nothing
        costs only `PATIENCE` replies.
        """
        barren = next((at for at, n in enumerate(reversed(demand.yields)) if n), len(demand.yields))
        return PATIENCE - barren + (demand.fruitful_replies if barren < 3 else 0)

    def _replay(self) -> None:
        unanswered: dict[str, Request] = {}
        for entry in journal.read_journal(self.path):
            if entry.request:
                unanswered[entry.id] = entry.request
                self._sent(entry.request)
            elif entry.reply:
                self._answered(unanswered.pop(entry.id), entry.reply)
            else:
                self._failed(unanswered.pop(entry.id), maybe_billed=False)
        for request in unanswered.values():
            self._failed(request, maybe_billed=True)

    def _usable_own_rows(self) -> dict[str, list[OutputRow]]:
        """The rows that the user added or edited, by label, also where that label is no intent."""
        rows: dict[str, list[OutputRow]] = {name: [] for name in self.wanted}
        for key, row in self.edits.rows.items():
            request = request_of(row.get("prompt")) or ""
            if key in self.edits.own and self._unusable.get(request) != PROMPTED_WITH_HELD_OUT:
                label = self.prompter.intents.present_name(row["label"]) or row["label"]
                rows.setdefault(label, []).append(row)
        return rows

    def _demand_of(self, request: Request) -> _Demand | None:
        """The state of the request's intent, or None if that intent is no longer in the set."""
        return self._demands.get(self.prompter.intents.present_name(request.label) or "")

    def _sent(self, request: Request) -> None:
        intents, demand = self.prompter.intents, self._demand_of(request)
        self.budget.on_send(request)
        self.demonstrations[request.id] = request.demonstrations
        if not intents.hidden_marks.isdisjoint(request.demonstrations):
            self._unusable[request.id] = PROMPTED_WITH_HELD_OUT
        elif not demand or request.brief not in ("", intents.briefs[demand.intent.name]):
            self._unusable[request.id] = "written for an intent that has changed"
        if demand:
            demand.asked += 1
            demand.in_flight += 1

    def _failed(self, request: Request, maybe_billed: bool) -> None:
        if demand := self._demand_of(request):
            demand.in_flight -= 1
        self.budget.on_failure(request, maybe_billed)

    def _answered(self, request: Request, reply: Reply) -> tuple[int, str]:
        """How many new utterances the reply brought and, if it held none at all, why."""
        if demand := self._demand_of(request):
            demand.in_flight -= 1
        self.budget.on_reply(request, reply)
        texts = read_utterances(reply)
        if reply.finish == "length" and len(texts) < self.prompter.per_request / 2:
            is_spent = not texts or reply.output_tokens >= request.max_tokens
            grown = min(LIMIT_GROWTH * request.max_tokens, self._most_tokens)
            self.token_limit = max(self.token_limit, grown if is_spent else 0)
        if not texts:
            causes = {"refusal": REFUSED, "content_filter": REFUSED, "length": CUT}
            cause = causes.get(reply.finish, NO_LIST)
            self.empty_replies[cause] += 1
            return 0, cause
        self.has_answered = True
        if request.id in self._unusable or not demand:
            self.pool.dropped.update([self._unusable[request.id]] * len(texts))
            return 0, ""
        return sum(self._add(text, demand.intent.name, request) for text in texts), ""

    def _add(self, text: str, label: str, request: Request) -> bool:
        if not self.pool.add(text, label, {"request": request.id}):
            return False
        is_edited = self._own_keys and text_key(text) in self._own_keys
        if is_edited or (self.edits.pruned and row_key(text) in self.edits.pruned):
            self.pool.withdraw(text, label, "pruned or edited by you")
            return False
        return True
