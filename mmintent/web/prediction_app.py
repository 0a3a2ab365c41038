"""The prediction server's routes and limits. No request can name a file."""

import shutil
import tempfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, File, Form, Request, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from mmintent.errors import UserError
from mmintent.inference.inputs import as_texts
from mmintent.inference.predictor import Prediction, Predictor
from mmintent.schema import Row
from mmintent.version import __version__
from mmintent.web.batching import Batcher, Overloaded

MOST_TEXTS, MOST_CHARACTERS, MOST_TURNS = 1000, 10_000, 100
MOST_JSON_BYTES, MOST_CLIP_BYTES = 2_000_000, 100_000_000
# What may wait for the model. Past this, a request is turned away at once.
WAITING_TEXTS, WAITING_CLIPS = 4000, 16
BATCH_TEXTS, BATCH_CLIPS = 512, 8
CLIP_ROUTE = "/predict/clip"

Text = Annotated[str, Field(max_length=MOST_CHARACTERS)]
Turns = Annotated[list[Text], Field(max_length=MOST_TURNS)]


class Texts(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: Text | Annotated[list[Text], Field(min_length=1, max_length=MOST_TEXTS)] = Field(
        description="One utterance, or several.", examples=["I want my money back"]
    )
    context: Turns = Field(
        default_factory=list, description="The earlier turns, oldest first.", examples=[[]]
    )
    top: int | None = Field(None, ge=1, description="How many scores to give. By default, all.")


class Answer(BaseModel):
    text: str
    label: str | float | None = Field(description="Null if the input could not be used.")
    scores: dict[str, float]
    out_of_scope: bool
    notes: list[str]


@dataclass(frozen=True)
class _Asked:
    rows: list[Row]
    opening: list[str]
    top: int | None


def prediction_app(predictor: Predictor) -> FastAPI:
    def answer(requests: list[_Asked]) -> list[list[dict[str, Any]]]:
        questions = [q for one in requests for q in predictor.questions(one.rows, one.opening)]
        top = (
            None
            if any(one.top is None for one in requests)
            else max(one.top or 0 for one in requests)
        )
        found = predictor.answers(questions, top)
        return [
            [_plain(one, asked.top) for one in islice(found, len(asked.rows))] for asked in requests
        ]

    def check(has_clip: bool, context: list[str]) -> None:
        if predictor.needs.modalities and not has_clip:
            raise UserError(f"This model needs a clip. Send one to {CLIP_ROUTE}.")
        if context and not predictor.needs.context:
            raise UserError("This model reads no earlier turns. Leave out context.")

    # Apart, so that no text waits for a clip to be decoded.
    texts, clips = (
        Batcher(answer, BATCH_TEXTS, WAITING_TEXTS),
        Batcher(answer, BATCH_CLIPS, WAITING_CLIPS),
    )
    app = FastAPI(title="mmintent", version=__version__, redoc_url=None)
    app.add_middleware(_Limits)

    @app.post("/predict", response_model=list[Answer])
    async def predict(asked: Texts) -> Response:
        """One answer for each text, in order."""
        check(False, asked.context)
        rows = [Row("", "", text, "", None) for text in as_texts(asked.text)]
        return _json(await texts.ask(_Asked(rows, as_texts(asked.context), asked.top), len(rows)))

    @app.post(CLIP_ROUTE, response_model=list[Answer])
    async def predict_clip(
        clip: Annotated[UploadFile, File(description="A sound or video file.")],
        text: Annotated[Text, Form(description="Its words. Otherwise they are transcribed.")] = "",
        context: Annotated[Turns, Form(description="The earlier turns, oldest first.")] = [],  # noqa: B006
        top: Annotated[int | None, Form(ge=1)] = None,
    ) -> Response:
        """One answer, in a list. A clip that cannot be used gets status 422, with the cause."""
        context = list(filter(None, as_texts(context)))
        check(True, context)
        with tempfile.TemporaryDirectory() as folder:
            # The decoders go by a file's content, so the client's name for it is never used.
            path = Path(folder) / "clip"
            with path.open("wb") as file:
                await run_in_threadpool(shutil.copyfileobj, clip.file, file)
            row = Row("", "", as_texts(text)[0], "", None, video=str(path))
            [found] = await clips.ask(_Asked([row], context, top), 1)
        found["notes"] = [note.replace(str(path), "the clip") for note in found["notes"]]
        if found["label"] is None:
            raise UserError("; ".join(found["notes"]))
        return _json([found])

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Answers once the model is loaded, and says what it takes."""
        needs = predictor.needs
        return {
            "status": "ok",
            "labels": predictor.labels.names,
            "media": needs.modalities,
            "context": needs.context,
        }

    @app.exception_handler(UserError)
    async def refuse(request: Request, error: UserError) -> Response:
        return _json({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    async def refuse_form(request: Request, error: RequestValidationError) -> Response:
        # FastAPI's own answer repeats the input, however large or unprintable that is.
        faults = (
            f"{'.'.join(map(ascii, one['loc']))[:200]}: {one['msg']}" for one in error.errors()[:5]
        )
        return _json({"detail": "; ".join(faults).replace("'", "")}, 422)

    @app.exception_handler(Overloaded)
    async def turn_away(request: Request, error: Overloaded) -> Response:
        return _busy()

    return app


class _Limits:
    """Refuses a request that is too large, or one clip too many, before its body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self._texts = RequestBodyLimitMiddleware(app, max_body_size=MOST_JSON_BYTES)
        self._clips = RequestBodyLimitMiddleware(app, max_body_size=MOST_CLIP_BYTES)
        self._uploads = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != CLIP_ROUTE:
            return await self._texts(scope, receive, send)
        if self._uploads >= WAITING_CLIPS:
            return await _busy()(scope, receive, send)
        self._uploads += 1
        try:
            await self._clips(scope, receive, send)
        finally:
            self._uploads -= 1


def _plain(one: Prediction, top: int | None) -> dict[str, Any]:
    fields = {name: getattr(one, name) for name in Answer.model_fields}
    return fields | {"scores": dict(islice(one.scores.items(), top))}


def _busy() -> Response:
    return _json({"detail": "Too much is waiting. Try again."}, 503, {"Retry-After": "1"})


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")
