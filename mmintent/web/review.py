"""`review`: doubtful rows on a page or in a sheet, and corrections that last."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from mmintent.errors import UserError, suggest
from mmintent.reviewing.ledger import Ledger
from mmintent.reviewing.queues import Queues, Sources
from mmintent.reviewing.sheets import apply_sheet, check_sheet_destination, write_sheet
from mmintent.runtime.console import notice
from mmintent.runtime.pretrained import resolve_model_path
from mmintent.store.corpus import open_uncorrected
from mmintent.store.corrections import Decider, Queue
from mmintent.store.run import Run, open_run
from mmintent.store.utterances import default_path


@dataclass(frozen=True)
class Reviewed:
    """What `review` wrote."""

    # The sheet, or else the log of corrections.
    path: Path
    # The sheet's `rows`; or the edits that were applied, by kind; or the page's `decisions`.
    counts: dict[str, int]


def review(
    name: str,
    *,
    run: str | Path | Run | None = None,
    port: int = 0,
    sheet: str | Path | None = None,
    apply: str | Path | None = None,
    unlabelled: str | Path | None = None,
    synthetic: str | Path | None = None,
    queue: Queue | None = None,
    by: Decider = "person",
    encoder: str | None = None,
    on_ready: Callable[[str], None] | None = None,
) -> Reviewed:
    """Serves the review page until Ctrl-C, or writes a queue as a sheet, or reads one back.

    Args:
        name: The name of a prepared corpus.
        run: A run on text alone, which also judges the rows that it did not learn from.
        port: That of the page, on the loopback address. 0 is any that is free.
        sheet: A `.csv` or `.xlsx` file to write a queue into, in place of the page.
        apply: Such a sheet, whose edits become corrections.
        unlabelled: A table of rows to label. Those that get a label join train.
        synthetic: A table of synthetic rows. By default, the output of `augment` for this corpus.
        queue: The one that `sheet` holds: `real`, `synthetic` or `unlabelled`. By default, that of
            the table which was given, or else `real`.
        by: Who filled in the sheet: a `person` or a `model`.
        encoder: The sentence encoder that rows are judged through. By default, a small one that
            suits their language.
        on_ready: Is given the page's address once that can be opened. By default it is printed.

    Returns:
        The sheet or the log, with counts of what went into it.
    """
    if sum(map(bool, (port, sheet, apply))) > 1:
        raise UserError("Give only one of --port, --sheet and --apply.")
    if apply and (run or unlabelled or synthetic or queue or encoder):
        raise UserError("--apply needs only the sheet, which says where its rows are from.")
    if (queue and not sheet) or (by != "person" and not apply):
        raise UserError("--queue is for --sheet, and --by for --apply.")
    if by not in get_args(Decider):
        raise UserError(f"--by cannot be {by}. {suggest(by, get_args(Decider))}")
    ledger = Ledger(open_uncorrected(name))
    if apply:
        return Reviewed(ledger.log.path, apply_sheet(Path(apply).expanduser(), ledger, by))

    name, usual = ledger.source.name, default_path(ledger.source.name)
    queue = queue or ("unlabelled" if unlabelled else "synthetic" if synthetic else "real")
    takes_usual = usual.exists() and (queue == "synthetic" or not sheet)
    sources = Sources(
        name,
        Path(synthetic).expanduser() if synthetic else usual if takes_usual else None,
        Path(unlabelled).expanduser() if unlabelled else None,
        open_run(run) if run else None,
        encoder and resolve_model_path(encoder),
    )
    if not sheet:
        _serve(sources, port, on_ready or notice)
        before = len(ledger.log.entries)
        ledger.refresh()
        return Reviewed(ledger.log.path, {"decisions": len(ledger.log.entries) - before})
    path = Path(sheet).expanduser()
    check_sheet_destination(path, ledger)
    queues = Queues(sources)
    if queue not in queues.rankings:
        raise UserError(f"There are no {queue} rows to review. Add --{queue} TABLE")
    return Reviewed(path, {"rows": write_sheet(path, queues, queue)})


def _serve(sources: Sources, port: int, on_ready: Callable[[str], None]) -> None:
    from mmintent.reviewing.desk import Desk
    from mmintent.web.loopback import LOOPBACK, address_of, listen, run_server
    from mmintent.web.review_app import review_app

    with listen(LOOPBACK, port) as listener:
        app = review_app(Desk(sources))
        on_ready(address_of(listener))
        run_server(app, listener)
