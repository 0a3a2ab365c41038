"""`serve`: a run or an exported model behind HTTP."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mmintent.errors import require_extra
from mmintent.features.settings import TRANSCRIBER
from mmintent.inference.predictor import Predictor
from mmintent.runtime.console import notice
from mmintent.web.loopback import (
    LOOPBACK,
    OnlyOwnPages,
    address_of,
    is_loopback,
    listen,
    run_server,
)

if TYPE_CHECKING:
    from mmintent.store.run import Run


def serve(
    run: "str | Path | Run",
    *,
    port: int = 8000,
    host: str = LOOPBACK,
    seed: int | None = None,
    ensemble: bool = False,
    transcriber: str = TRANSCRIBER,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Answers texts and clips over HTTP, until Ctrl-C or SIGTERM. Requests in hand are finished.

    Args:
        run: A `Run`, its folder or its folder's name in the workspace, or an exported model.
        port: The port. 0 is any that is free.
        host: The address to listen on. Any but a loopback one lets other machines ask, with no key.
        seed: The seed to use. By default, the one that did best on validation.
        ensemble: Whether to average all seeds.
        transcriber: The Whisper model that writes down the words of a clip that comes without them.
        on_ready: Is given the server's address once the model is loaded. By default it is printed.
    """
    require_extra("serve", "serve", "fastapi", "python_multipart")
    from mmintent.web.prediction_app import prediction_app

    predictor = Predictor(run, seed, transcriber, ensemble)
    predictor.warm_up()
    app = prediction_app(predictor)
    with listen(host, port) as listener:
        (on_ready or notice)(address_of(listener))
        run_server(OnlyOwnPages(app) if is_loopback(host) else app, listener)
