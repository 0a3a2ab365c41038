"""Runs a job on a chat model in this process. Each utterance goes on from one shared prompt."""

import json
import re
from collections.abc import Callable
from functools import cache

import torch

from mmintent.files.digests import short_digest
from mmintent.llm.local_model import load_chat_model
from mmintent.llm.prompt_states import Tokens
from mmintent.runtime.devices import enough_memory
from mmintent.store.journal import Reply, Request
from mmintent.synthetic.job import Job
from mmintent.synthetic.sampling import Sampler

# A request lasts as long as its longest utterance, so one that is this many times as long as the
# longest example is given up, within these bounds in tokens.
LONGER_THAN_EXAMPLES, FEWEST_TOKENS, MOST_TOKENS = 1.5, 24, 128
# Some repeat each other, so a request draws twice what its intent lacks, and this many more.
FEWEST_DRAWN = 8
_END = re.compile(r'["“”\n]')


@enough_memory("Give --model a smaller one")
def run_local(job: Job, name: str, on_progress: Callable[[], None]) -> None:
    model = LocalModel(name)
    for request in iter(job.next_request, None):
        count = min(job.prompter.per_request, 2 * job.missing()[request.label] + FEWEST_DRAWN)
        job.record_reply(request, model.ask(request, count, job.prompter.seed))
        on_progress()


class LocalModel:
    def __init__(self, name: str) -> None:
        self.model, reader = load_chat_model(name, "--model")
        self.tokenizer = getattr(reader, "tokenizer", reader)
        self._sample, self._ends = Sampler(self.model), cache(self._is_an_end)

    def ask(self, request: Request, count: int, seed: int) -> Reply:
        """The request's last message opens a quotation, which is finished `count` times."""
        prompt = self.tokenizer.apply_chat_template(request.messages, continue_final_message=True)
        examples = self.tokenizer(request.messages[-1]["content"].split("\n"))["input_ids"]
        limit = int(LONGER_THAN_EXAMPLES * max(map(len, examples)))
        # Seeded by the request, so that a resumed job does not draw its earlier replies again.
        torch.manual_seed(int(short_digest([seed, request.id]), 16))
        drawn = self._sample(
            prompt["input_ids"],
            count,
            min(max(limit, FEWEST_TOKENS), MOST_TOKENS),
            lambda tokens: self._ends(tokens[-1]),
        )
        texts = [text for tokens in drawn if (text := self._utterance(tokens))]
        content = json.dumps({"utterances": texts}, ensure_ascii=False)
        return Reply(content, "stop", len(prompt["input_ids"]), sum(map(len, drawn)))

    def _is_an_end(self, token: int) -> bool:
        is_special = token in self.tokenizer.all_special_ids
        return is_special or bool(_END.search(self.tokenizer.decode(token)))

    def _utterance(self, tokens: Tokens) -> str:
        """Nothing if it was cut short, or ends at the start of a quotation of its own."""
        text, *rest = _END.split(self.tokenizer.decode(tokens, skip_special_tokens=True))
        opens_a_quotation = rest and text.endswith((" ", "\\"))
        return text if self._ends(tokens[-1]) and not opens_a_quotation else ""
