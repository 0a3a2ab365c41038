"""`augment`: exactly N distinct utterances for each intent, from a chat model."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mmintent.errors import UserError, bullets, list_briefly, suggest
from mmintent.files import atomic
from mmintent.language.text import name_key
from mmintent.llm.budget import BYTES_PER_TOKEN, Budget, Estimate, Usage
from mmintent.llm.chat_client import (
    ChatClient,
    OptionNames,
    checked_token_limit,
    resolve_base_url,
    shown_url,
)
from mmintent.llm.prices import KnownModel, Price, load_catalogue
from mmintent.llm.remote import run_remote
from mmintent.runtime.console import notice, progress
from mmintent.store import journal, utterances
from mmintent.store.corpus import open_format_1_copy
from mmintent.synthetic.edits import Edits, read_edits
from mmintent.synthetic.intents import IntentSet, load_intents
from mmintent.synthetic.job import CUT, NO_LIST, REFUSED, Job
from mmintent.synthetic.job_names import JobSettings
from mmintent.synthetic.output import output_rows, partial_path, write_output
from mmintent.synthetic.prompts import Prompter, load_style

OPTIONS = OptionNames("--model", "--base-url", "--local", "--timeout")
JSON_REPLY = {"response_format": {"type": "json_object"}}
MAX_UTTERANCES = 2_000_000
PER_REQUEST = 25
# These are drawn side by side, and a CPU is at full speed with this many.
PER_LOCAL_REQUEST = 64
# For the estimate: short utterances, of which a tenth are dropped.
TOKENS_PER_UTTERANCE = 15
EXPECTED_YIELD = 0.9


@dataclass(frozen=True)
class Augmented:
    """What `augment` wrote, and what it cost."""

    out: Path
    # The corpus that the utterances belong to, or the set of intents.
    name: str
    counts: dict[str, int]
    usage: Usage
    dropped: dict[str, int]
    empty_replies: dict[str, int]
    # Holds every prompt and reply.
    journal: Path

    def account(self) -> list[str]:
        lines = self.usage.account("--price")
        for title, counts in (("Rows dropped", self.dropped), ("Replies", self.empty_replies)):
            if counts:
                lines.append(
                    f"{title}: {list_briefly([f'{n:,} {why}' for why, n in counts.items()], 20)}."
                )
        return lines


def augment(
    intents: str | Path,
    n: int,
    *,
    n_for: Mapping[str, int] | None = None,
    model: str | None = None,
    base_url: str | None = None,
    local: bool = False,
    out: str | Path | None = None,
    dry_run: bool = False,
    max_cost: float | None = None,
    price: tuple[float, float] | None = None,
    parameters: Mapping[str, Any] | None = None,
    style: str | Path | None = None,
    corpus: str | None = None,
    fraction: float = 1.0,
    shots: int = 0,
    subset_seed: int = 0,
    seed: int = 0,
    concurrency: int = 256,
    timeout: float = 120.0,
) -> Augmented | Estimate:
    """Has a chat model write exactly `n` distinct utterances for each intent.

    Replies are kept as they arrive, so calling it again pays only for what is still missing, also
    after the corpus was edited. Rows that you pruned or edited in the output stay so.

    Args:
        intents: A built-in set (`mintrec`, `mintrec2`, `meld-da`), a prepared corpus, or a YAML
            file.
        n: How many utterances each intent gets.
        n_for: Another number for some intents, by name.
        model: The chat model. By default, the one that `prompts/models.yaml` names.
        base_url: A server that speaks the OpenAI API, in place of `OPENAI_BASE_URL`.
        local: Whether to run a model in this process, with no key.
        out: A `.jsonl` file. By default, where `assist.data=augment` looks.
        dry_run: Whether to send nothing, and return the prompts and an estimate.
        max_cost: The most that the job may cost, in dollars, with its earlier runs.
        price: Dollars for a million tokens in, and for a million out.
        parameters: Sent with every request, as in `{"reasoning_effort": "low"}`. None leaves out
            one of ours.
        style: `varied`, `plain`, `paper`, or a YAML file of prompts. By default `varied`, and for a
            local model `plain`.
        corpus: The corpus whose train rows are shown for a YAML file's intents.
        fraction: Shows only the rows that this `train.fraction` trains on.
        shots: Shows only the rows that this `train.shots` trains on.
        subset_seed: As `train.subset_seed`.
        seed: Another seed is another job, with other prompts.
        concurrency: The most requests in flight at once.
        timeout: Seconds to wait for a server's first replies.

    Returns:
        The output file, its counts and what it cost, or with `dry_run` an `Estimate`.

    Raises:
        UserError: If an intent falls short. The message says why.
    """
    if not (
        0 < fraction <= 1 and concurrency >= 1 and timeout > 0 and min(subset_seed, shots) >= 0
    ):
        raise UserError("--fraction is up to 1, and it, --concurrency and --timeout are over 0.")
    if local and (base_url or parameters):
        raise UserError("--local runs the model in this process, with no --base-url or --param.")
    parameters = dict(parameters or {})
    token_limit = checked_token_limit(parameters, "--param")
    chosen = load_intents(intents, corpus, fraction, subset_seed, shots=shots)
    wanted = _wanted(chosen, n, n_for or {})
    catalogue = load_catalogue()
    model = model or (catalogue.default_local if local else catalogue.default)
    known = catalogue.models.get(model, KnownModel())
    rates = Price(0, 0) if local else Price(*price) if price else known.price
    if max_cost is not None and rates is None:
        raise UserError(
            f"--max-cost needs {model}'s price. Add --price IN OUT (per million tokens)."
        )
    if not all(amount >= 0 for amount in (max_cost or 0, *(price or ()))):
        raise UserError("--max-cost and --price cannot be negative.")
    target = (
        Path(out).expanduser()
        if out
        else utterances.default_path(chosen.name, fraction, subset_seed, shots)
    )
    utterances.check_destination(target)

    url = "local" if local else resolve_base_url(base_url)
    style = style or ("plain" if local else "varied")
    per_request = PER_LOCAL_REQUEST if local else PER_REQUEST
    prompter = Prompter(chosen, load_style(style), per_request, "list" if local else "json", seed)
    settings = JobSettings(
        asdict(prompter.style), per_request, seed, model, shown_url(url), parameters
    )
    link = settings.link_path(chosen)
    name = journal.linked_job(link) or _unlinked_job(settings, chosen, intents, corpus)
    path = journal.journal_path(name)

    def start(edits: Edits) -> Job:
        return Job(prompter, wanted, path, Budget(rates, max_cost), edits, token_limit)

    def replay() -> dict[str, list[str]]:
        kept = start(Edits()).pool.kept
        return {label: [one.text for one in found.values()] for label, found in kept.items()}

    edits = partial(read_edits, [target, partial_path(target)], name, replay)
    if dry_run:
        return _estimate(start(edits()), model)

    with atomic.exclusive(target), atomic.exclusive(path):
        journal.drop_torn_line(path)
        journal.upgrade_journal(path, chosen.briefs)
        journal.link_job(link, name)
        job, stop_reason = None, None
        # The output can be edited while the job runs.
        while (present := edits()) != (job and job.edits):
            job = start(present)
            if job.missing() and not stop_reason:
                server = (
                    None
                    if local
                    else ChatClient(url, model, known, parameters, JSON_REPLY, OPTIONS)
                )
                stop_reason = _generate(job, model, server, concurrency, timeout)
        assert job
        return _finish(job, target, model, Path(style).stem, stop_reason)


def _unlinked_job(
    settings: JobSettings, chosen: IntentSet, intents: str | Path, corpus: str | None
) -> str:
    """The name of a job that has no link yet: the one from release 0.1.0, or a new one."""
    earlier = open_format_1_copy(chosen.name) if chosen.subset else None
    if earlier and chosen.subset and not chosen.shots:
        with suppress(UserError):
            name = settings.name_for(
                load_intents(intents, corpus, *chosen.subset, lambda _: earlier)
            )
            if journal.journal_path(name).exists():
                return name
    return settings.name_for(chosen)


def _wanted(chosen: IntentSet, n: int, n_for: Mapping[str, int]) -> dict[str, int]:
    wanted = {intent.name: n for intent in chosen.intents}
    names = {name_key(name): name for name in wanted}
    for name, count in n_for.items():
        if name_key(name) not in names:
            raise UserError(f"--n-for: there is no intent {name}. {suggest(name, wanted)}")
        wanted[names[name_key(name)]] = count
    if min(wanted.values()) < 0 or not 1 <= sum(wanted.values()) <= MAX_UTTERANCES:
        raise UserError(f"--n should come to between 1 and {MAX_UTTERANCES:,} utterances in all.")
    return wanted


def _estimate(job: Job, model: str) -> Estimate:
    prompter, missing = job.prompter, job.missing()
    prompts = [prompter.request(intent, 0) for intent in prompter.intents.intents]
    per_reply = prompter.per_request * EXPECTED_YIELD
    counts = [math.ceil(missing.get(prompt.label, 0) / per_reply) for prompt in prompts]
    sent = sum(n * p.prompt_bytes for n, p in zip(counts, prompts, strict=True)) // BYTES_PER_TOKEN
    received = sum(counts) * prompter.per_request * TOKENS_PER_UTTERANCE
    cost = job.budget.price.of(sent, received) if job.budget.price else None
    return Estimate(model, prompts, sum(counts), sent, received, cost)


def _generate(
    job: Job, model: str, server: ChatClient | None, concurrency: int, timeout: float
) -> str | None:
    total = sum(job.wanted.values())
    if job.usage.replies:
        notice(f"Going on from {job.usage.replies:,} stored replies.")
    notice(f"Asking {model} for {sum(job.missing().values()):,} utterances.")
    with progress("Utterances", total) as advance:

        def on_progress() -> None:
            advance(total - sum(job.missing().values()))

        if server:
            return run_remote(job, server, concurrency, timeout, on_progress)
        from mmintent.synthetic.local import run_local

        run_local(job, model, on_progress)
        return None


def _finish(job: Job, target: Path, model: str, style: str, stop_reason: str | None) -> Augmented:
    rows, wanted, missing = output_rows(job, model, style), job.wanted, job.missing()
    counts = dict.fromkeys(wanted, 0) | Counter(row["label"] for row in rows)
    if strangers := [label for label in counts if label not in wanted]:
        notice(
            f"Rows that you labelled {list_briefly(strangers)} are kept, "
            "though that is no intent here."
        )
    out = write_output(job, rows, target, is_whole=not missing) if rows else target
    dropped = dict(job.pool.dropped.most_common())
    name = job.prompter.intents.name
    result = Augmented(out, name, counts, job.usage, dropped, dict(job.empty_replies), job.path)
    if not missing:
        return result

    short = [
        f"{label}: {counts[label]:,} of {wanted[label]:,}"
        + (f" ({job.given_up[label]})" if label in job.given_up else "")
        for label in missing
    ]
    lines = [f"{stop_reason or _why_short(job)}."]
    if job.usage.replies:
        lines += [f"These intents fell short:{bullets(short, 40)}", *result.account()]
        kept = f"The {len(rows):,} utterances so far are in {out}. " if rows else ""
        lines.append(f"{kept}The same command goes on from here.")
    else:
        lines.append("No intent has any utterance yet.")
    raise UserError("\n".join(lines))


def _why_short(job: Job) -> str:
    if job.out_of_budget:
        return f"The next request could pass --max-cost {job.budget.max_cost:g}. Raise it to go on"
    advice = {
        CUT: f"The model uses all {job.token_limit:,} tokens of a reply before it answers, most "
        "likely on thinking. Turn that down, as with --param reasoning_effort=low, or allow more "
        "with --param max_tokens=N",
        NO_LIST: f"The model's replies hold no list of utterances. Read them in {job.path}, and "
        "try another --model",
        REFUSED: "The model or its moderation refuses these prompts. Reword the intents' "
        "descriptions or examples",
    }
    nothing_new = "The model has nothing new to say. Try a lower --n, or more examples"
    return advice.get(job.main_cause(), nothing_new)
