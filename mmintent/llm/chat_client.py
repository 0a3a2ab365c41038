"""One chat request through the openai SDK, with each way that it can fail sorted by what to do."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from mmintent.errors import UserError, list_briefly
from mmintent.language.text import clean_text
from mmintent.llm.budget import BYTES_PER_TOKEN
from mmintent.llm.prices import KnownModel
from mmintent.store.journal import Reply, Request, TokenChoices

OPENAI = "https://api.openai.com/v1"
LONGEST_RETRY_AFTER_SECONDS = 120
_NO_MONEY = re.compile(
    "insufficient_quota|credit_balance_exhausted|billing_not_active|_spend_limit_exceeded"
)
_NO_MODEL = re.compile(r"model_not_found|\bmodel\b.{0,120}(?:not found|does not exist)", re.I)
# OpenAI and Azure turn one prompt away with a 400, and OpenRouter with a 403.
_POLICY = re.compile("content_filter|content_policy|invalid_prompt|moderat|flagged", re.I)
# An answer comes last, after any thinking.
LAST_TOKENS_KEPT = 24
LIMIT_PARAMETERS = ("max_tokens", "max_completion_tokens")


@dataclass(frozen=True)
class OptionNames:
    """How the user sets these in the command at hand, for messages."""

    model: str
    url: str
    local: str
    timeout: str


@dataclass(frozen=True)
class Failure:
    """A request that brought no reply."""

    cause: str
    # Trying again cannot help.
    hopeless: bool = False
    busy: bool = False
    maybe_billed: bool = False
    retry_after: float | None = None


def resolve_base_url(base_url: str | None) -> str:
    given = (base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI).strip()
    address, mark, query = given.partition("?")
    # Azure's portal shows the whole endpoint.
    url = address.rstrip("/").removesuffix("/chat/completions") + mark + query
    if not re.match(r"https?://[^/\s]", url):
        raise UserError("The base URL should look like http://localhost:8000/v1")
    return url


def shown_url(url: str) -> str:
    """Without the password or token that a URL can carry."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def checked_token_limit(parameters: Mapping[str, Any], option: str) -> int | None:
    """The limit that the user's `parameters` set, if they do."""
    if ours := [name for name in ("model", "messages", "n", "stream") if name in parameters]:
        raise UserError(f"{option} cannot set {list_briefly(ours)}, which the job depends on.")
    limits = [parameters[name] for name in LIMIT_PARAMETERS if name in parameters]
    if len(limits) > 1 or not all(isinstance(limit, int) and limit > 0 for limit in limits):
        raise UserError(
            f"{option} takes one of {list_briefly(LIMIT_PARAMETERS)}, as a number above 0."
        )
    return next(iter(limits), None)


def api_key(base_url: str, options: OptionNames) -> str:
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not key and base_url == OPENAI:
        raise UserError(
            "There is no API key. Run: export OPENAI_API_KEY=...\n"
            f"Or use a compatible server with {options.url}, or a local model with {options.local}"
        )
    if not (key.isascii() and key.isprintable()):
        raise UserError("OPENAI_API_KEY holds characters that no key has. Copy it again.")
    return key


class ChatClient:
    def __init__(
        self,
        base_url: str,
        model: str,
        known: KnownModel,
        parameters: Mapping[str, Any],
        preferred: Mapping[str, Any],
        options: OptionNames,
    ) -> None:
        """The job's `preferred` parameters are given up if the server rejects them.

        The user's `parameters` never are. One of those that is None is not sent at all.
        """
        import openai

        self._key, self._model, self.url = api_key(base_url, options), model, shown_url(base_url)
        self.options = options
        self.is_model_known = known.price is not None
        # The SDK would put the endpoint's path after a query, such as Azure's `?api-version=`.
        address, _, query = base_url.partition("?")
        is_azure = "api-version=" in query and self._key
        # Retries and time limits are decided for the job as a whole, not for each request.
        # The SDK insists on a key, though a local server needs none.
        self.client = openai.AsyncOpenAI(
            api_key=self._key or "none",
            base_url=address,
            default_query=dict(parse_qsl(query, keep_blank_values=True)),
            default_headers={"api-key": self._key} if is_azure else {},
            max_retries=0,
            timeout=openai.Timeout(None, connect=10),
        )
        # A server that names no culprit loses them in this order.
        usual = {**preferred, **{k: v for k, v in known.parameters.items() if k not in preferred}}
        self._optional = {name: value for name, value in usual.items() if name not in parameters}
        self._required = {name: value for name, value in parameters.items() if value is not None}
        self._limit_names = [name for name in LIMIT_PARAMETERS if self._required.pop(name, None)]
        self._limit_names = self._limit_names or sorted(
            LIMIT_PARAMETERS, key=lambda name: name != known.limit_parameter
        )

    async def ask(self, request: Request) -> Reply | Failure:
        import openai

        while True:
            parameters = {**self._optional, self._limit_names[0]: request.max_tokens}
            try:
                completion = await self.client.chat.completions.create(
                    model=self._model,
                    messages=request.messages,  # type: ignore[arg-type]
                    extra_body=parameters | self._required,
                )
            except openai.APIStatusError as error:
                said = str(error.body or "")
                if error.status_code in (400, 403) and _POLICY.search(said):
                    return Reply("", "content_filter", 0, 0)
                if self._can_do_without(parameters, error.status_code, said):
                    continue
                wait = error.response.headers.get("retry-after", "")
                seconds = float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else None
                return self._failure(error.status_code, error.body, seconds)
            except openai.APIConnectionError as error:
                reached = not type(error.__cause__).__name__.startswith("Connect")
                cause = "broke the connection" if reached else "cannot be reached"
                return Failure(f"{self.url} {cause}", maybe_billed=reached)
            except ValueError:
                return Failure(f"{self.url} answered with broken JSON", maybe_billed=True)
            return self._read(completion, request)

    def _can_do_without(self, sent: dict[str, Any], status: int, said: str) -> bool:
        """Gives up a parameter that the server rejects. True if the request is worth repeating."""
        named = [name for name in sent if name in said]
        rejected = status in (400, 422) or (status in (403, 500, 501) and bool(named))
        if not rejected or _NO_MONEY.search(said) or _NO_MODEL.search(said):
            return False
        if any(name in said for name in self._required):
            return False
        # A server that does not say what it dislikes loses the parameters one at a time.
        name = (named or list(sent))[0]
        if name not in LIMIT_PARAMETERS:
            # `top_logprobs` cannot be sent without `logprobs`.
            for dropped in (name, f"top_{name}"):
                self._optional.pop(dropped, None)
        elif name == self._limit_names[0]:
            if len(self._limit_names) == 1:
                return False
            self._limit_names.pop(0)
        return True

    def _read(self, completion: Any, request: Request) -> Reply | Failure:
        """Checks a response with status 200, which the SDK does not: it may be an error or a web
        page.
        """
        choices = getattr(completion, "choices", None)
        if not (isinstance(choices, list) and choices):
            if error := getattr(completion, "error", None):
                is_refusal = _POLICY.search(str(error))
                return (
                    Reply("", "content_filter", 0, 0) if is_refusal else self._failure(200, error)
                )
            return Failure(f"{self.url} answered with something other than a chat completion")
        return _reply(choices[0], getattr(completion, "usage", None), request)

    def _failure(self, status: int, body: Any, retry_after: float | None = None) -> Failure:
        message = (
            str(body.get("message") or body.get("detail") or body)
            if isinstance(body, dict)
            else str(body or "")
        )
        # A server may quote the key, or the ends of it, back.
        message = re.sub(r"sk-\S+", "[key]", message)
        message = message.replace(self._key, "[key]") if len(self._key) > 3 else message
        cause = f"{self.url} answered {status}: {clean_text(message)[:200].rstrip('.')}"
        mend, names = "", self.options
        if status == 402 or _NO_MONEY.search(str(body)):
            mend = "The account is out of credit or over its limit"
        elif status in (401, 403) or "invalid_api_key" in str(body):
            mend = "Check OPENAI_API_KEY"
        elif (
            status == 404
            or _NO_MODEL.search(str(body))
            or (status == 400 and f"'{self._model}'" in message)
        ):
            mend = f"Check {names.model} ({self._model}) and {names.url}, which usually ends in /v1"
        elif (retry_after or 0) > LONGEST_RETRY_AFTER_SECONDS:
            mend = f"It asks for a wait of {retry_after:.0f} s"
        elif 300 <= status < 500 and status not in (408, 409, 425, 429):
            mend = "It does not take this request"
        if mend:
            return Failure(f"{cause}. {mend}", hopeless=True)
        return Failure(cause, busy=status in (429, 503, 529), retry_after=retry_after)


def _reply(choice: Any, usage: Any, request: Request) -> Reply:
    message = getattr(choice, "message", None)
    content = _text_of(getattr(message, "content", None))
    reasoning = _text_of(getattr(message, "reasoning_content", None))
    reasoning = reasoning or _text_of(getattr(message, "reasoning", None))
    refused = getattr(message, "refusal", None)
    finish = "refusal" if refused else str(getattr(choice, "finish_reason", None) or "stop")
    tokens = _token_choices(choice)
    kept = "" if content.strip() else reasoning
    sent, received, total = (
        getattr(usage, f"{part}_tokens", None) for part in ("prompt", "completion", "total")
    )
    if not (isinstance(sent, int) and isinstance(received, int)):
        sent = request.prompt_bytes // BYTES_PER_TOKEN
        received = len(content + reasoning) // BYTES_PER_TOKEN
        return Reply(content, finish, sent, received, counted=False, reasoning=kept, tokens=tokens)
    # Some servers count thinking only in the total, and bill it as output.
    unlimited = max(0, total - sent - received) if isinstance(total, int) else 0
    return Reply(content, finish, sent, received + unlimited, True, kept, unlimited, tokens)


def _token_choices(choice: Any) -> list[TokenChoices]:
    """Nothing where the server gives none, or not in the API's form."""
    try:
        return [
            [
                (str(one.token), min(0.0, max(float(one.logprob), -1e4)))
                for one in (step, *(o for o in step.top_logprobs or () if o.token != step.token))
            ]
            for step in choice.logprobs.content[-LAST_TOKENS_KEPT:]
        ]
    except (AttributeError, TypeError, ValueError):
        return []


def _text_of(content: Any) -> str:
    """A string, or a list of parts, of which those that are thinking have another type."""
    if isinstance(content, list):
        parts = (
            part.get("text") if part.get("type") in ("text", "output_text", None) else None
            for part in (p if isinstance(p, dict) else {"text": p} for p in content)
        )
        content = "".join(part for part in parts if isinstance(part, str))
    return content.encode(errors="replace").decode() if isinstance(content, str) else ""
