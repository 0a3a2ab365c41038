"""Fits `LinearVotes` once the text side is trained, and gives each medium the weight it has earned.

A medium is a ridge regression on its clips' mean frames. It is judged on train rows that it has not
seen, of speakers that it has not met, and has no vote unless it plainly does better than guessing.
Validation then weighs the media together against the text, whose own train rows would flatter it.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax

from mmintent.batches.utterances import Track, Utterances
from mmintent.models.votes import LinearVotes
from mmintent.schema import Labels
from mmintent.stats.ridge import fit_ridge

PENALTIES = (0.3, 1, 3, 10, 30, 100, 1000)
FOLDS, FEWEST_SPEAKERS = 8, 4
# A medium has to beat guessing by this many standard errors.
STANDARD_ERRORS = 2.5
# The penalty and the weight are settled by this many rows; the last fit takes them all.
MOST_JUDGED_ROWS = 4000


@dataclass(frozen=True)
class _Voter:
    penalty: float
    # Turns its output into log odds, or into a score.
    weight: float


class Ballot:
    """What the train rows say of each medium. It is the same for every seed."""

    def __init__(self, train: Utterances, validation: Utterances, labels: Labels) -> None:
        self.labels, self.train, self.validation = labels, train, validation
        judged = train.take(np.random.default_rng(0).permutation(len(train))[:MOST_JUDGED_ROWS])
        judged = judged.take(np.flatnonzero(self._is_inside(judged)))
        found = {name: self._judge(track, judged) for name, track in judged.media.items()}
        kept = {name: one for name, one in found.items() if one}
        # Two media can say the same thing, so they are weighed together.
        votes = [votes for _, votes in kept.values()]
        weights = self._weights(votes, judged.targets, self._guess(judged.targets)) if kept else []
        self.voters = {
            name: _Voter(penalty, weight)
            for (name, (penalty, _)), weight in zip(kept.items(), weights, strict=True)
        }
        self._maps = self._fit(train)

    def add_votes(
        self, votes: LinearVotes, text_logits: np.ndarray, refit: bool
    ) -> tuple[np.ndarray, dict[str, float]]:
        """Sets `votes`. Returns the validation logits with them, and each modality's weight.

        With `refit` they end up fitted to validation too, but those logits are from before.
        """
        validation, media = self.validation, np.zeros_like(text_logits, float)
        for name, (weight, bias) in self._maps.items():
            means = _means(validation.media[name])
            media += (means @ weight + bias) * means.any(1, keepdims=True)
        inside, of_text, of_media = self._is_inside(validation), 1.0, float(bool(self.voters))
        if self.voters and inside.any():
            sources = [text_logits[inside], media[inside]]
            of_text, of_media = self._weights(sources, validation.targets[inside], 0, doubt=1)
        maps = self._fit(self.train.followed_by(validation)) if refit else self._maps
        votes.text_weight.fill_(of_text)
        for name, parts in maps.items():
            for kind, values in zip(("weight", "bias"), parts, strict=True):
                votes.get_buffer(f"{name}_{kind}").copy_(torch.from_numpy(of_media * values))
        weights = {name: of_media * one.weight for name, one in self.voters.items()}
        logits = (of_text * text_logits + of_media * media).astype(np.float32)
        return logits, {"text": of_text} | dict.fromkeys(self.train.media, 0.0) | weights

    def _judge(self, track: Track, rows: Utterances) -> tuple[float, np.ndarray] | None:
        """The best penalty and its out-of-fold votes, if those beat guessing."""
        means, folds, wanted = _means(track), _folds(rows), self._wanted(rows.targets)
        is_real = means.any(1)
        votes = np.zeros((len(PENALTIES), *wanted.shape))
        for fold in np.unique(folds):
            known, asked = is_real & (folds != fold), is_real & (folds == fold)
            if known.sum() > 1:
                fits = fit_ridge(means[known], wanted[known], PENALTIES)
                votes[:, asked] = [means[asked] @ weight + bias for weight, bias in fits]
        guess = self._guess(rows.targets)
        losses = [
            self._losses(guess + self._weights([one], rows.targets, guess)[0] * one, rows.targets)
            for one in votes
        ]
        best = int(np.argmin(np.mean(losses, axis=1)))
        gains = self._losses(guess + 0 * votes[best], rows.targets) - losses[best]
        is_plain = gains.mean() > max(1e-6, STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))
        return (PENALTIES[best], votes[best]) if is_plain else None

    def _fit(self, rows: Utterances) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        maps = {}
        for name, voter in self.voters.items():
            means = _means(rows.media[name])
            known = means.any(1) & self._is_inside(rows)
            [fit] = fit_ridge(means[known], self._wanted(rows.targets[known]), [voter.penalty])
            maps[name] = voter.weight * fit[0], voter.weight * fit[1]
        return maps

    def _weights(
        self,
        sources: list[np.ndarray],
        targets: np.ndarray,
        base: np.ndarray | float,
        doubt: float = 0,
    ) -> list[float]:
        """Those, none negative, with the least loss. `doubt` holds them near 1 if rows are few."""
        # So that the search takes steps of a fitting size.
        units = np.array([1 if doubt else 1 / max(source.std(), 1e-9) for source in sources])

        def loss(weights: np.ndarray) -> float:
            logits = base + np.tensordot(weights * units, sources, 1)
            # Without the last term, weights that get every row right would grow for ever.
            pull = doubt * ((weights - 1) ** 2).sum() + (weights**2).sum() / 100
            return self._losses(logits, targets).mean() + pull / len(targets)

        found = minimize(loss, np.ones(len(sources)), bounds=[(0, None)] * len(sources))
        return (found.x * units).tolist()

    def _losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if not self.labels.names:
            return (logits[:, 0] - targets) ** 2 / max(self.train.targets.var(), 1e-9)
        return -log_softmax(logits, axis=1)[np.arange(len(targets)), targets]

    def _wanted(self, targets: np.ndarray) -> np.ndarray:
        return np.eye(self.labels.outputs)[targets] if self.labels.names else targets[:, None]

    def _guess(self, targets: np.ndarray) -> np.ndarray:
        usual = self._wanted(targets).mean(0)
        return np.log(usual + 1e-9) if self.labels.names else usual

    def _is_inside(self, rows: Utterances) -> np.ndarray:
        return rows.targets < (self.labels.outputs if self.labels.names else np.inf)


def _means(track: Track) -> np.ndarray:
    means = np.empty((len(track.frames), track.frames[0].shape[1]))
    for at, frames in enumerate(track.frames):
        means[at] = frames.mean(0, np.float32)
        if track.source:
            track.source.note_read(frames.nbytes)
    return means


def _folds(rows: Utterances) -> np.ndarray:
    """By speaker where there are enough, since a voice or a face is soon learned by heart."""
    _, groups = np.unique([name or "" for name in rows.speakers], return_inverse=True)
    is_by_speaker = len(groups) and np.bincount(groups).max() <= len(groups) / 2
    if is_by_speaker and groups.max() + 1 >= FEWEST_SPEAKERS:
        return groups % FOLDS
    return np.arange(len(rows)) % FOLDS
