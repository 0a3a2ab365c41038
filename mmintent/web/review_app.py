"""The review page's routes. Each hands one request to the desk."""

import mimetypes
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from mmintent.errors import UserError
from mmintent.reviewing.desk import Desk, Stale
from mmintent.store.standing import Standing
from mmintent.web.loopback import OnlyOwnPages

PAGE = Path(__file__).with_name("review_page")
FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
MAX_REQUEST_BYTES = 200_000


@dataclass(frozen=True)
class _Listing:
    queue: str
    search: str = ""
    intent: str = ""
    decided: bool = False
    limit: Annotated[int, msgspec.Meta(ge=1, le=5000)] = 50


@dataclass(frozen=True)
class _Row:
    queue: str
    id: str


@dataclass(frozen=True)
class _Decision(_Row):
    seen: Standing
    wanted: Standing


@dataclass(frozen=True)
class _Clip(_Row):
    modality: str


@dataclass(frozen=True)
class _Renaming:
    old: str
    new: str


@dataclass(frozen=True)
class _Undoing:
    entry: int | None = None


def review_app(desk: Desk) -> Starlette:
    def clip(asked: _Clip) -> Response:
        path = desk.clip(asked.queue, asked.id, asked.modality)
        if not (path and Path(path).is_file()):
            return _json({"detail": "The row has no such clip."}, 404)
        kind = mimetypes.guess_type(path)[0] or ""
        is_playable = kind.startswith(("audio/", "video/"))
        return FileResponse(
            path, headers=HEADERS, media_type=kind if is_playable else "video/unknown"
        )

    def file(request: Request) -> Response:
        name, kind = FILES[request.url.path]
        return FileResponse(PAGE / name, headers=HEADERS, media_type=kind)

    routes = [
        *(Route(path, file) for path in FILES),
        _route("GET", "/clip", _Clip, clip),
        _route("GET", "/api/state", dict, lambda _: desk.state()),
        _route("GET", "/api/intents", dict, lambda _: desk.intents()),
        _route("GET", "/api/rows", _Listing, lambda asked: desk.rows(**asdict(asked))),
        _route("GET", "/api/row", _Row, lambda asked: desk.row(asked.queue, asked.id)),
        _route(
            "GET", "/api/surroundings", _Row, lambda asked: desk.surroundings(asked.queue, asked.id)
        ),
        _route(
            "POST",
            "/api/decide",
            _Decision,
            lambda asked: desk.decide(asked.queue, asked.id, asked.seen, asked.wanted),
        ),
        _route("POST", "/api/rename", _Renaming, lambda asked: desk.rename(asked.old, asked.new)),
        _route("POST", "/api/undo", _Undoing, lambda asked: desk.undo(asked.entry)),
    ]
    return Starlette(
        routes=routes, middleware=[Middleware(OnlyOwnPages)], max_body_size=MAX_REQUEST_BYTES
    )


def _route(method: str, path: str, kind: type, answer: Callable[[Any], Any]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            if method == "GET":
                asked: Any = msgspec.convert(dict(request.query_params), kind, strict=False)
            elif request.headers.get("content-type") == "application/json":
                asked = msgspec.json.decode(await request.body(), type=kind)
            else:
                raise UserError("The request should be JSON.")
            found = await run_in_threadpool(answer, asked)
        except (UserError, msgspec.DecodeError) as error:
            return _json({"detail": str(error)}, 409 if isinstance(error, Stale) else 400)
        except OSError as error:
            return _json({"detail": f"Not saved: {error}"}, 500)
        return found if isinstance(found, Response) else _json(found, 200)

    return Route(path, endpoint, methods=[method])


def _json(content: Any, status: int) -> Response:
    return Response(msgspec.json.encode(content), status, HEADERS, "application/json")
