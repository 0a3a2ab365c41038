"""Fits a torch method: its assist stages, if it has any, and then the main stage."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_model

from mmintent.batches.utterances import Utterances
from mmintent.config import Config
from mmintent.errors import UserError
from mmintent.files import atomic
from mmintent.inference.calibration import fit_temperature
from mmintent.models.examples import Examples
from mmintent.models.interface import Method, Problem
from mmintent.models.methods import text as text_method
from mmintent.models.methods.best import has_linear_votes
from mmintent.models.neural import NeuralClassifier, build_model
from mmintent.models.registry import model_class
from mmintent.models.reuse import reuse_frozen_layers
from mmintent.models.text_encoder import TextEncoder, unreadable_share
from mmintent.models.votes import LinearVotes
from mmintent.runtime.console import is_main_process, notice
from mmintent.runtime.devices import enough_memory
from mmintent.schema import Labels
from mmintent.stats.probabilities import softmax
from mmintent.store import run as stored
from mmintent.training.assist import assist, keep_head
from mmintent.training.assist_sets import AssistSet
from mmintent.training.heads import finish_cosine_head, start_cosine_head
from mmintent.training.learner import Fit
from mmintent.training.loop import Loop, best_epoch, shared_logits, start_from_sample
from mmintent.training.mixing import Lesson, MixedSet, as_probabilities
from mmintent.training.processes import on_first, state
from mmintent.training.tracking import epoch_logger
from mmintent.training.trials import WITHOUT, judge, modes_to_try
from mmintent.training.voting import Ballot

SUBSPACE_ROWS = 64
SCALING_FRAMES = 20_000
READ_ROWS, MOST_UNREADABLE = 1000, 0.4
LESS_MEMORY = (
    "Add train.accumulation=4, text.gradient_checkpointing=true or text.lora=16, "
    "or lower text.max_tokens or the model's size"
)


class GradientLearner:
    def __init__(
        self,
        config: Config,
        labels: Labels,
        splits: dict[str, Utterances],
        assist_set: AssistSet | None,
        mixed: MixedSet | None,
    ) -> None:
        widths = {name: track.frames[0].shape[1] for name, track in splits["train"].media.items()}
        self.ballot = None
        if has_linear_votes(config):
            # The loop then sees the words alone, and trains what it would without the media.
            self.ballot = Ballot(splits["train"], splits["validation"], labels)
            splits = {split: replace(rows, media={}) for split, rows in splits.items()}
        self.config, self.splits, self.assist_set, self.mixed = config, splits, assist_set, mixed
        self.encoder = TextEncoder.pretrained(config.text)
        _refuse_unreadable(self.encoder, config, splits["train"])
        examples = {split: Examples.of(rows, self.encoder) for split, rows in splits.items()}
        self.train, self.validation = examples["train"], examples["validation"]
        self.all_tokens = [ids for part in examples.values() for ids in part.tokens]
        if mixed:
            self.all_tokens += Examples.of(Utterances(mixed.texts), self.encoder).tokens
        self.problem = Problem(labels, widths)
        self.counts = {
            "text_cut": sum(sum(self.encoder.reader.are_cut(s.texts)) for s in splits.values())
        }
        if cut := self.counts["text_cut"]:
            notice(f"{cut:,} texts are cut to text.max_tokens={self.encoder.max_tokens}.")
        self.digests = {"text.encoder": self.encoder.digest}
        self.versions = {"torch": str(torch.__version__), "transformers": version("transformers")}

    def describe(self, run_folder: Path) -> None:
        with atomic.replacing_folder(run_folder / stored.ENCODER) as draft:
            self.encoder.describe(draft)

    @enough_memory(LESS_MEMORY)
    def fit(self, seed: int, seed_folder: Path) -> Fit:
        fit = self._gradient_fit(seed, seed_folder)
        if self.ballot is None:
            return fit
        assert isinstance(fit.classifier, NeuralClassifier)
        votes = next(part for part in fit.classifier.model.modules() if type(part) is LinearVotes)
        logits, weights = self.ballot.add_votes(
            votes, fit.validation_logits, self.config.train.refit
        )
        return Fit(fit.classifier, logits, fit.figures | {"votes": weights})

    def _gradient_fit(self, seed: int, seed_folder: Path) -> Fit:
        if not self.encoder.frozen_states:
            reuse_frozen_layers(self.encoder, self.digests["text.encoder"], self.all_tokens)
        if not self.config.train.refit:
            return self._validated_fit(seed, seed_folder)
        validated = on_first(lambda: stored.read_validated(seed_folder))
        if validated is None:
            fit = self._validated_fit(seed, seed_folder)
            validated = fit.validation_logits, fit.figures
            del fit
            on_first(lambda: stored.write_validated(seed_folder, *validated))
        logits, figures = validated
        mode = figures["assist"]["chosen"] if "assist" in figures else self.config.assist.mode
        lesson, rows = self._lesson(mode, seed_folder), self._train_and_validation()
        checkpoint, title = seed_folder / stored.REFIT_CHECKPOINT, f"Seed {seed}, on all rows"
        both, encoder = Examples.of(rows, self.encoder), self.encoder.copy()
        resumes = on_first(checkpoint.exists)
        model = self._first_model(encoder, both, seed, resumes)
        if lesson and not resumes:
            self._mixed_stage(model, rows, lesson, seed, title, checkpoint)
        epochs = figures["best_epoch"]
        Loop(model, both, self.config.train, seed, title, checkpoint, stop_after=epochs).run()
        finish_cosine_head(model, both, self._examples_of(lesson) if lesson else None)
        return Fit(_SharedClassifier(model, encoder), logits, figures)

    def _train_and_validation(self) -> Utterances:
        held_out, labels = self.splits["validation"], self.problem.labels
        if labels.out_of_scope and not self.config.train.out_of_scope:
            held_out = held_out.take(np.flatnonzero(held_out.targets < labels.outputs))
        return self.splits["train"].followed_by(held_out)

    def _validated_fit(self, seed: int, seed_folder: Path) -> Fit:
        if self.mixed is None or self.config.assist.mode != "auto":
            lesson = self._lesson(self.config.assist.mode, seed_folder)
            return self._fit_on_train(seed, seed_folder, f"Seed {seed}", lesson)
        modes = modes_to_try(self.mixed, bool(self.train.media))
        trials = {mode: self._trial(seed, seed_folder, mode) for mode in modes}
        logits = {mode: found for mode, (found, _) in trials.items()}
        measure = self.config.train.choose_by
        verdict = judge(logits, self.validation.targets, self.problem.labels, measure)
        folder = seed_folder / stored.TRIALS / verdict["chosen"]
        on_first(lambda: stored.keep_trial(folder, seed_folder))
        found, figures = trials[verdict["chosen"]]
        return Fit(self._stored_trial(folder), found, figures | {"assist": verdict})

    def _trial(self, seed: int, seed_folder: Path, mode: str) -> tuple[np.ndarray, dict]:
        """Its validation logits and figures. The weights go to disk, to spare memory and a kill."""
        folder = seed_folder / stored.TRIALS / mode
        if done := on_first(lambda: stored.read_validated(folder)):
            return done
        title, lesson = f"Seed {seed}, trying {mode}", self._lesson(mode, seed_folder)
        fit = self._fit_on_train(seed, folder, title, lesson)
        on_first(
            lambda: stored.write_trial(
                folder, fit.classifier.save, fit.validation_logits, fit.figures
            )
        )
        return fit.validation_logits, fit.figures

    def _stored_trial(self, folder: Path) -> "_SharedClassifier":
        encoder = self.encoder.copy()
        model = build_model(self.config, encoder.cpu(), self.problem)
        load_model(model, folder / stored.WEIGHTS)
        return _SharedClassifier(model.to(state().device), encoder)

    def _lesson(self, mode: str, seed_folder: Path) -> Lesson | None:
        mixed = self.mixed
        if mixed is None or mode == WITHOUT:
            return None
        if mode != "labels" and mixed.taught is None:
            teacher = self._stored_trial(seed_folder / stored.TRIALS / WITHOUT)
            validation = teacher.logits(self.splits["validation"])
            temperature = fit_temperature(validation, self.validation.targets)
            mixed = mixed.taught_by(softmax(teacher.logits(Utterances(mixed.texts)) / temperature))
        return mixed.lesson(mode)

    def _fit_on_train(self, seed: int, folder: Path, title: str, lesson: Lesson | None) -> Fit:
        checkpoint, stage = folder / stored.CHECKPOINT, self.config.train
        resumes = on_first(checkpoint.exists)
        encoder = self.encoder.copy()
        model = self._first_model(encoder, self.train, seed, resumes)
        if not resumes:
            self._store_subspaces(model, folder, "before")
            if lesson:
                self._mixed_stage(model, self.splits["train"], lesson, seed, title, checkpoint)
        with epoch_logger(self.config, folder) as log:
            loop = Loop(model, self.train, stage, seed, title, checkpoint, self.validation, log)
            history = loop.run()
        self._store_subspaces(model, folder, "after")
        figures = {"best_epoch": best_epoch(history, stage), "history": history}
        logits = loop.position.best_logits
        if finish_cosine_head(model, self.train, self._examples_of(lesson) if lesson else None):
            logits = shared_logits(model, self.validation)
        return Fit(_SharedClassifier(model, encoder), logits.numpy(), figures)

    def _mixed_stage(
        self, model: Method, real: Utterances, lesson: Lesson, seed: int, title: str, main: Path
    ) -> None:
        """Trains the whole model on both kinds of rows. `main` is the next stage's checkpoint."""
        probabilities = lesson.probabilities
        if probabilities is not None:
            known = as_probabilities(real.targets, self.problem.labels)
            probabilities = np.concatenate([known, probabilities])
        examples = self._examples_of(Lesson(real.followed_by(lesson.rows), probabilities))
        checkpoint = main.with_name(stored.MIXED + main.name)
        stage, title = self.config.assist, f"{title}, assist"
        # Assist rows have blank frames, to which a loss that aligns the media would pull the text.
        Loop(model, examples, stage, seed, title, checkpoint, has_own_losses=not real.media).run()

    def _examples_of(self, lesson: Lesson) -> Examples:
        return replace(Examples.of(lesson.rows, self.encoder), probabilities=lesson.probabilities)

    def _first_model(
        self, encoder: TextEncoder, rows: Examples, seed: int, resumes: bool
    ) -> Method:
        """The model before it has met a real row. A checkpoint replaces its weights."""
        config, assisted = self.config, None
        if self.assist_set and not resumes:
            assisted = assist(encoder, self.assist_set, config, seed)
        torch.manual_seed(seed)
        # On the CPU whether or not the assist stage ran, so that a method is built the same way.
        model = build_model(config, encoder.cpu(), self.problem)
        if not resumes:
            start_from_sample(model, rows)
            start_cosine_head(model, rows, None if assisted else self.digests["text.encoder"])
        if assisted and config.assist.keep_head:
            keep_head(model, assisted)
        for name, track in rows.media.items():
            if config.media[name].standardise:
                frames = torch.from_numpy(track.sample(SCALING_FRAMES))
                model.scaling[name].fit(frames.float())  # type: ignore[operator]
        return model

    @torch.no_grad()
    def _store_subspaces(self, model: Method, seed_folder: Path, moment: str) -> None:
        examples = self.validation
        # Short rows, since the first step of training waits for this.
        count = max(SUBSPACE_ROWS, len(examples) // 3)
        short = np.argsort(examples.lengths, kind="stable")[:count]
        rows = np.random.default_rng(0).permutation(short)[:SUBSPACE_ROWS]
        found = model.eval().subspaces(model.scaled(examples.batch(rows, model.device)))
        if found and is_main_process():
            vectors = {name: values.half().cpu().numpy() for name, values in found.items()}
            stored.write_subspaces(seed_folder, moment, vectors)


def _refuse_unreadable(encoder: TextEncoder, config: Config, train: Utterances) -> None:
    share = unreadable_share(encoder.tokenizer, train.texts[:: 1 + len(train) // READ_ROWS])
    if share > MOST_UNREADABLE:
        raise UserError(
            f"{config.text.encoder} cannot read {config.corpus}: it does not know {share:.0%} of "
            "its tokens. Give text.encoder a model of that language, such as "
            "FacebookAI/xlm-roberta-base, or let one be chosen: "
            f"mmintent train best/{config.corpus}"
        )


def check_assist_head(config: Config) -> None:
    if config.assist.keep_head and not issubclass(model_class(config), text_method.Model):
        raise UserError(f"{config.method} has a head of its own. Add assist.keep_head=false")


class _SharedClassifier(NeuralClassifier):
    """Just trained, perhaps by several processes, which then share the scoring too."""

    @enough_memory(LESS_MEMORY)
    def logits(self, utterances: Utterances) -> np.ndarray:
        return shared_logits(self.model, Examples.of(utterances, self.encoder)).numpy()
