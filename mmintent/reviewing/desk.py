"""What the page asks for and decides. Several tabs can share a desk, and other commands its log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from threading import RLock, Thread
from typing import Any

from mmintent.errors import UserError
from mmintent.features.clips import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from mmintent.files import atomic
from mmintent.reviewing.ledger import Ledger
from mmintent.reviewing.queues import Queues, Sources
from mmintent.runtime.console import notice
from mmintent.store.corpus import MANIFEST, corpus_folder
from mmintent.store.corrections import Entry
from mmintent.store.standing import Standing

# The unlabelled rows are put in order again after this many decisions.
DECISIONS_BETWEEN_RANKINGS = 25


class Stale(UserError):
    """The row or the decision is no longer as the tab last saw it."""


class Desk:
    def __init__(self, sources: Sources) -> None:
        self._sources, self._lock = sources, RLock()
        self._stamp = self._source_stamp()
        self.queues = Queues(sources)
        # Grows whenever the rows or their order change, so that a tab knows to ask again.
        self._version, self._unranked = 0, 0
        self._work: Thread | None = None

    @property
    def ledger(self) -> Ledger:
        return self.queues.ledger

    def state(self) -> dict[str, Any]:
        with self._up_to_date():
            log, queues = self.ledger.log, self.queues
            return {
                "name": self._sources.corpus,
                "labels": self.ledger.labels.names,
                "version": self._version,
                "queues": {
                    queue: {"rows": len(found.order), "decided": log.count(queue)}
                    for queue, found in queues.rankings.items()
                },
            }

    def rows(self, queue: str, search: str, intent: str, decided: bool, limit: int) -> list[dict]:
        """The first rows of a queue that wait, or that are `decided`."""
        with self._up_to_date():
            queues = self.queues
        ranked, ledger, words = queues.rankings.get(queue), queues.ledger, search.casefold().split()
        if ranked is None:
            return []

        def is_wanted(at: int) -> bool:
            item = ranked.rows.items[at]
            if ledger.is_open(item) == decided:
                return False
            now = ledger.standing(item) if words or intent else ranked.rows.standings[at]
            label = now.label or ledger.naming(ranked.names[ranked.opinions.classes[at, 0]])
            searched = f"{item.row.id} {now.text}".casefold()
            return intent in ("", label) and all(word in searched for word in words)

        return [queues.describe(queue, at) for at in islice(filter(is_wanted, ranked.order), limit)]

    def surroundings(self, queue: str, key: str) -> dict[str, Any]:
        queues = self.queues
        at = _place(queues, queue, key)
        return {"turns": queues.turns_before(queue, at), "neighbours": queues.neighbours(queue, at)}

    def clip(self, queue: str, key: str, modality: str) -> str | None:
        """The path of a row's own clip."""
        queues = self.queues
        row = queues.item(queue, _place(queues, queue, key)).row
        path = {"audio": row.audio, "video": row.video}.get(modality)
        return path if path and path.lower().endswith((*AUDIO_SUFFIXES, *VIDEO_SUFFIXES)) else None

    def intents(self) -> dict[str, Any]:
        with self._up_to_date():
            queues = self.queues
        return queues.intents()

    def decide(self, queue: str, key: str, seen: Standing, wanted: Standing) -> dict[str, Any]:
        """`seen` is the row as the tab shows it."""
        with self._writing():
            at = _place(self.queues, queue, key)
            item = self.queues.item(queue, at)
            now = self.ledger.standing(item)
            shown = (seen.text, self.ledger.naming(seen.label), seen.is_dropped)
            if shown != (now.text, now.label, now.is_dropped):
                raise Stale("This row was changed elsewhere. Here it is as it now stands.")
            number = self._append(self.ledger.entry_for(item, wanted, "person", may_be_new=True))
            self._unranked += queue == "unlabelled"
            if self._unranked >= DECISIONS_BETWEEN_RANKINGS and self._start(
                self.queues.rank_unlabelled_again
            ):
                self._unranked = 0
            return {"entry": number, "row": self.queues.describe(queue, at)}

    def rename(self, old: str, new: str) -> dict[str, Any]:
        with self._writing():
            number = self._append(self.ledger.entry_to_rename(old, new, "person"))
            self._stamp = None
            return {"entry": number}

    def undo(self, number: int | None) -> dict[str, Any]:
        """Takes back that line of the log, or for None the last that stands."""
        with self._writing():
            log = self.ledger.log
            if number is None:
                number = next(filter(log.can_undo, reversed(range(len(log.entries)))), None)
            if number is None:
                raise UserError("There is nothing to undo.")
            if not log.can_undo(number):
                raise Stale("That was decided again elsewhere, so it is not undone.")
            self._append(Entry("undo", "person", undoes=number))
            entry = log.entries[number]
            if entry.action == "rename":
                self._stamp = None
            at = self.queues.place_of_key(entry.queue, entry.row)
            row = None if at is None else self.queues.describe(entry.queue, at)
            return {"queue": entry.queue, "row": row}

    def row(self, queue: str, key: str) -> dict[str, Any]:
        with self._up_to_date():
            return self.queues.describe(queue, _place(self.queues, queue, key))

    def _append(self, entry: Entry) -> int:
        self.ledger.log.append([entry])
        self.ledger.refresh()
        return len(self.ledger.log.entries) - 1

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._up_to_date(), self.ledger.log.writing():
            self.ledger.refresh()
            yield

    @contextmanager
    def _up_to_date(self) -> Iterator[None]:
        with self._lock:
            self.ledger.refresh()
            if (stamp := self._source_stamp()) != self._stamp and self._start(self._read_again):
                self._stamp = stamp
            yield

    def _source_stamp(self) -> list[int | None] | None:
        """Changes when `prepare` or `augment` has run, or the unlabelled table was saved."""
        manifest = atomic.current_folder(corpus_folder(self._sources.corpus)) / MANIFEST
        paths = (manifest, self._sources.synthetic, self._sources.unlabelled)
        return [path.stat().st_mtime_ns if path and path.exists() else None for path in paths]

    def _read_again(self) -> None:
        queues = Queues(self._sources)
        with self._lock:
            self.queues = queues

    def _start(self, work: Callable[[], None]) -> bool:
        """In the background, so that no key waits for it. False if other work is still going on."""

        def run() -> None:
            try:
                work()
                self._version += 1
            except (UserError, OSError) as error:
                notice(f"The page goes on with the rows that it has: {error}")

        if self._work and self._work.is_alive():
            return False
        self._work = Thread(target=run, daemon=True)
        self._work.start()
        return True


def _place(queues: Queues, queue: str, key: str) -> int:
    if (at := queues.places.get(queue, {}).get(key)) is None:
        raise Stale("This row is no longer in its source.")
    return at
