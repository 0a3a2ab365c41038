"""Gets replies to questions about intents, from a server or a local model, within a cost limit."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta

from mmintent.config import Count, Positive, Weight
from mmintent.errors import UserError
from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.llm.budget import Budget
from mmintent.llm.chat_client import (
    OPENAI,
    ChatClient,
    OptionNames,
    checked_token_limit,
    resolve_base_url,
    shown_url,
)
from mmintent.llm.intent_answers import ANSWER_KEY, IntentReader
from mmintent.llm.intent_prompt import inert, load_wording
from mmintent.llm.prices import KnownModel, Price, load_catalogue
from mmintent.llm.questions import Questions
from mmintent.llm.remote import run_remote
from mmintent.runtime.console import notice
from mmintent.runtime.pretrained import resolve_model_path
from mmintent.store.journal import Reply, Request, answers_path

if TYPE_CHECKING:
    from mmintent.llm.local_answers import LocalAnswerer

OPTIONS = OptionNames("model.name", "OPENAI_BASE_URL", "model.local=true", "model.timeout")
# A server that rejects one of these, or the reply's format, is asked again without it.
PREFERRED = {"top_logprobs": 20, "logprobs": True, "temperature": 0}
ANSWER_TOKENS = 64


@dataclass(frozen=True)
class Connection:
    # The chat model. `auto` is the one that `prompts/models.yaml` names.
    name: Annotated[str, Meta(min_length=1)] = "auto"
    # Runs it in this process. Otherwise it is asked at `OPENAI_BASE_URL`, or at OpenAI.
    local: bool = False
    # A JSON object that is sent with every request. A null leaves out one of ours.
    parameters: str = "{}"
    # The most that these settings' requests may cost, in dollars, earlier ones too. -1 is no limit.
    max_cost: Annotated[float, Meta(ge=-1, le=1e6)] = -1.0
    # Dollars for a million tokens in, and for a million out, where the model's are not known.
    price: tuple[Weight, ...] = ()
    # The most requests in flight at once.
    concurrency: Count = 256
    # Seconds to wait for a server's first replies.
    timeout: Positive = 120.0

    def __post_init__(self) -> None:
        name = self.name
        if name == "auto":
            name = load_catalogue().default_local if self.local else load_catalogue().default
        object.__setattr__(self, "name", resolve_model_path(name) if self.local else name)

    @property
    def server(self) -> str:
        return "local" if self.local else shown_url(resolve_base_url(None))

    @property
    def version(self) -> Any:
        """What tells apart two models of one name: the server, or the files in a folder."""
        if self.local and Path(self.name).is_dir():
            files = sorted(filter(Path.is_file, Path(self.name).iterdir()))
            return short_digest([(f.name, f.stat().st_size, f.stat().st_mtime) for f in files])
        return self.server

    def require_server(self, earlier: str) -> None:
        """A run does not say where to send the key, or its owner could have it sent anywhere."""
        if self.server == earlier:
            return
        if not os.environ.get("OPENAI_BASE_URL"):
            raise UserError(
                f"This run asked {earlier}, so it is not sent to {OPENAI}. "
                f"If you trust that server: export OPENAI_BASE_URL={earlier}"
            )
        notice(f"This run asked {earlier}, and now asks {self.server}.")


class Answering:
    def __init__(
        self, connection: Connection, intents: Sequence[str], job: Any, sees: bool
    ) -> None:
        """Replies and their cost are kept together for one connection and one `job`."""
        self.connection, self.intents, self.sees = connection, intents, sees
        self.reader = IntentReader(intents)
        try:
            self._parameters = msgspec.json.decode(connection.parameters, type=dict[str, Any])
        except msgspec.DecodeError:
            example = """model.parameters='{"reasoning_effort": "low"}'"""
            raise UserError(f"model.parameters is a JSON object, as in {example}") from None
        if connection.local and self._parameters:
            raise UserError("model.parameters is for a server. Drop it, or model.local.")
        self.token_limit = (
            checked_token_limit(self._parameters, "model.parameters") or ANSWER_TOKENS
        )
        self._known = load_catalogue().models.get(connection.name, KnownModel())
        path = answers_path(
            short_digest([connection.name, connection.version, self._parameters, job])
        )
        self.questions = Questions(path, self._budget(), self._is_answer)

    def replies(self, requests: Sequence[Request], advance: Callable[[int], None]) -> list[Reply]:
        """`advance` is told how many are done."""
        questions, stop_reason = self.questions, None

        def on_progress() -> None:
            advance(len(requests) - len(questions.missing()))

        with atomic.exclusive(questions.path, wait=True):
            questions.catch_up()
            questions.want(requests)
            if questions.missing() and self.connection.local:
                answerer = self._local
                for request in iter(questions.next_request, None):
                    questions.record_reply(request, answerer.ask(request))
                    on_progress()
            elif questions.missing():
                limits = self.connection.concurrency, self.connection.timeout
                stop_reason = run_remote(questions, self._client(), *limits, on_progress)
        if questions.missing():
            raise UserError(
                f"{stop_reason or self._why_short()}.\nThe {len(questions.replies):,} replies so "
                "far are kept, and the same command goes on from here."
            )
        return [questions.replies[request.id] for request in requests]

    def unanswered(self, requests: Sequence[Request]) -> list[Request]:
        with atomic.exclusive(self.questions.path, wait=True):
            self.questions.catch_up()
        return [request for request in requests if request.id not in self.questions.replies]

    def _budget(self) -> Budget:
        given, limit = self.connection.price, self.connection.max_cost
        if len(given) not in (0, 2):
            raise UserError("model.price is two numbers, as in model.price=0.1,0.5")
        price = (
            Price(0, 0) if self.connection.local else Price(*given) if given else self._known.price
        )
        if limit >= 0 and price is None:
            raise UserError(
                f"A cost limit needs {self.connection.name}'s price. "
                "Add model.price=IN,OUT (per million tokens)."
            )
        return Budget(price, limit if limit >= 0 else None)

    def _is_answer(self, reply: Reply) -> bool:
        return self.reader.log_probabilities(reply) is not None

    def _client(self) -> ChatClient:
        url, name = resolve_base_url(None), self.connection.name
        # Where the server can hold a model to the names, it does not echo or explain instead.
        choice = {ANSWER_KEY: {"type": "string", "enum": list(map(inert, self.intents))}}
        schema = {"type": "object", "properties": choice, "required": [ANSWER_KEY]}
        form = {
            "name": ANSWER_KEY,
            "strict": True,
            "schema": schema | {"additionalProperties": False},
        }
        preferred = {"response_format": {"type": "json_schema", "json_schema": form}, **PREFERRED}
        return ChatClient(url, name, self._known, self._parameters, preferred, OPTIONS)

    @cached_property
    def _local(self) -> "LocalAnswerer":
        from mmintent.llm.local_answers import LocalAnswerer

        return LocalAnswerer(self.connection.name, self.intents, load_wording().answer, self.sees)

    def _why_short(self) -> str:
        if self.questions.is_always_cut:
            return (
                f"The model uses all {self.token_limit:,} tokens of a reply before it names an "
                "intent, most likely on thinking. Turn that down, or allow more, as with "
                """model.parameters='{"max_tokens": 4000}'"""
            )
        return (
            f"The next request could pass model.max_cost={self.connection.max_cost:g}. Raise it to "
            "go on; a finished run has it in its config.yaml"
        )
