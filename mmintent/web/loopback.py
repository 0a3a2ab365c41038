"""Listening on a port, and keeping other sites' pages away from what listens there."""

import signal
import socket
from contextlib import ExitStack, suppress
from ipaddress import ip_address
from threading import current_thread, main_thread
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from mmintent.errors import UserError

LOOPBACK = "127.0.0.1"
MOST_CONNECTIONS, GRACE_SECONDS = 1000, 60


def listen(host: str, port: int) -> socket.socket:
    """Port 0 is any that is free."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise UserError(
            f"Cannot listen on {host}:{port}: {error}. Choose another --port."
        ) from None
    # Connections inherit it. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(app: ASGIApp, listener: socket.socket) -> None:
    """Until Ctrl-C or SIGTERM, and then until the requests in hand are answered."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    with ExitStack() as stack:
        # uvicorn raises the signal again when it is done. To be stopped is how a server ends well.
        if current_thread() is main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        stack.enter_context(suppress(KeyboardInterrupt))
        uvicorn.Server(config).run([listener])


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class OnlyOwnPages:
    """Refuses what another site's page sends, also under a name that it points at this machine."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = JSONResponse({"detail": "Only this machine's own address may ask."}, 403)
        is_allowed = scope["type"] == "lifespan" or _is_own(scope)
        await (self.app if is_allowed else refusal)(scope, receive, send)


def _is_own(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    # A link to the page may be followed from anywhere. It shows the other site nothing.
    is_link = scope["path"] in ("/", "/docs") and headers.get("sec-fetch-dest") == "document"
    return (
        is_loopback(name)
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and (is_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin"))
    )
