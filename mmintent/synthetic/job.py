"""A generation job's state: what is kept, what to ask for next, and when to stop spending."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path

from mmintent.synthetic import journal
from mmintent.synthetic.cleaning import PROMPTED_WITH_HELD_OUT, Pool
from mmintent.synthetic.edits import Edits, OutputRow, row_key
from mmintent.synthetic.intents import Intent
from mmintent.synthetic.journal import Entry
from mmintent.synthetic.prices import Price
from mmintent.synthetic.prompts import Prompter, Request
from mmintent.synthetic.replies import Reply, read_utterances
from mmintent.synthetic.tracing import request_of
from mmintent.text import text_key

# An intent is given up when this many replies in a row brought under 2% of what they asked for.
PATIENCE = 15
LEAST_YIELD = 0.02


@dataclass
class Usage:
    """Over the whole job, earlier runs of it included."""

    replies: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    # Replies for which the server gave no token counts, so that they were estimated.
    estimated_replies: int = 0
    # Requests that were sent and never answered. They may have been billed.
    lost_requests: int = 0
    cost: float | None = None


@dataclass
class _Demand:
    intent: Intent
    asked: int = 0
    in_flight: int = 0
    fruitful_replies: int = 0
    # How many new utterances each of the latest replies brought.
    yields: deque[int] = field(default_factory=lambda: deque(maxlen=PATIENCE))
    # The new utterances to expect from one more reply, and their standard deviation.
    mean: float = 0.0
    deviation: float = 0.0


class Job:
    def __init__(
        self,
        prompter: Prompter,
        wanted: dict[str, int],
        path: Path,
        price: Price | None,
        max_cost: float | None,
        edits: Edits,
    ) -> None:
        """Replays the journal at `path`, so a job that was killed goes on where it stopped."""
        intents = prompter.intents
        self.prompter, self.wanted, self.path, self.edits = prompter, wanted, path, edits
        self.price, self.max_cost = price, max_cost
        examples = [(text, intent.name) for intent in intents.intents for text in intent.examples]
        held_out = intents.corpus.held_out_keys if intents.corpus else frozenset()
        self.pool = Pool(held_out, [*intents.train_rows, *examples])
        self.usage = Usage(cost=0.0 if price else None)
        self.empty_replies: Counter[str] = Counter()
        self.given_up: dict[str, str] = {}
        self.out_of_budget = False
        self._demands = {
            intent.name: _Demand(intent, mean=prompter.per_request) for intent in intents.intents
        }
        # The most that unanswered requests, and replies with no counts, can have cost.
        self._held_back = 0.0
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
        at_most = (self.usage.cost or 0) + self._held_back + self._ceiling(request)
        self.out_of_budget = self.max_cost is not None and at_most > self.max_cost
        if self.out_of_budget:
            return None
        journal.append(self.path, Entry(request.id, request=request))
        self._sent(request)
        return request

    def record_reply(self, request: Request, reply: Reply) -> None:
        journal.append(self.path, Entry(request.id, reply=reply))
        demand = self._demands[request.label]
        fresh = self._answered(request, reply)
        demand.yields.append(fresh)
        demand.fruitful_replies += fresh > 0
        demand.mean = sum(demand.yields) / len(demand.yields)
        demand.deviation = math.dist(demand.yields, [demand.mean] * len(demand.yields))
        demand.deviation /= math.sqrt(len(demand.yields))
        asked_for = PATIENCE * self.prompter.per_request
        if len(demand.yields) == PATIENCE and sum(demand.yields) < LEAST_YIELD * asked_for:
            self.given_up[request.label] = (
                f"its last {PATIENCE} replies brought {sum(demand.yields)} new utterances"
            )

    def record_failure(self, request: Request, maybe_billed: bool) -> None:
        if not maybe_billed:
            journal.append(self.path, Entry(request.id))
        self._failed(request, maybe_billed)

    def _allowance(self, demand: _Demand) -> int:
        """Requests in flight: so few that a barren intent costs only `PATIENCE` replies."""
        barren = next((at for at, n in enumerate(reversed(demand.yields)) if n), len(demand.yields))
        return PATIENCE - barren + (demand.fruitful_replies if barren < 3 else 0)

    def _ceiling(self, request: Request) -> float:
        return self.price.of(request.prompt_bytes, request.max_tokens) if self.price else 0.0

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
        """By label. One that is no intent's keeps its rows too, though they count for none."""
        rows: dict[str, list[OutputRow]] = {name: [] for name in self.wanted}
        for key, row in self.edits.rows.items():
            request = request_of(row.get("prompt")) or ""
            if key in self.edits.own and self._unusable.get(request) != PROMPTED_WITH_HELD_OUT:
                label = self.prompter.intents.present_name(row["label"]) or row["label"]
                rows.setdefault(label, []).append(row)
        return rows

    def _demand_of(self, request: Request) -> _Demand | None:
        """None if its intent has been taken out since."""
        return self._demands.get(self.prompter.intents.present_name(request.label) or "")

    def _sent(self, request: Request) -> None:
        intents, demand = self.prompter.intents, self._demand_of(request)
        self._held_back += self._ceiling(request)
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
        if maybe_billed:
            self.usage.lost_requests += 1
        else:
            self._held_back -= self._ceiling(request)

    def _answered(self, request: Request, reply: Reply) -> int:
        if demand := self._demand_of(request):
            demand.in_flight -= 1
        usage = self.usage
        usage.replies += 1
        usage.estimated_replies += not reply.counted
        usage.input_tokens += reply.input_tokens
        usage.output_tokens += reply.output_tokens
        if self.price:
            usage.cost = self.price.of(usage.input_tokens, usage.output_tokens)
            estimate = self.price.of(reply.input_tokens, reply.output_tokens)
            self._held_back -= self._ceiling(request) if reply.counted else estimate
        texts = read_utterances(reply)
        if not texts:
            refused = reply.finish in ("refusal", "content_filter")
            self.empty_replies["refused" if refused else "without a list"] += 1
        if request.id in self._unusable or not demand:
            self.pool.dropped.update([self._unusable[request.id]] * len(texts))
            return 0
        return sum(self._add(text, demand.intent.name, request) for text in texts)

    def _add(self, text: str, label: str, request: Request) -> bool:
        if not self.pool.add(text, label, {"request": request.id}):
            return False
        is_edited = self._own_keys and text_key(text) in self._own_keys
        if is_edited or (self.edits.pruned and row_key(text) in self.edits.pruned):
            self.pool.withdraw(text, label, "pruned or edited by you")
            return False
        return True
