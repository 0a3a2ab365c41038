"""Runs a job on a small chat model in this process, a batch of requests at a time."""

from collections.abc import Callable
from itertools import islice

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from mmintent.errors import UserError
from mmintent.files.digests import short_digest
from mmintent.runtime.devices import best_device, enough_memory, fast_precision, for_device
from mmintent.runtime.pretrained import loading_pretrained
from mmintent.store.journal import Reply, Request
from mmintent.synthetic.job import Job

# A small model keeps to a list far more often when its reply is begun for it.
REPLY_OPENING = '1. "'
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "no": torch.float32}
# A batch lasts as long as its longest reply, so a rambling one is cut early.
TOKENS_PER_UTTERANCE = 16


@enough_memory("Lower --concurrency, or give --model a smaller one")
def run_local(job: Job, name: str, concurrency: int, on_progress: Callable[[], None]) -> None:
    model = LocalModel(name)
    batch_size = min(concurrency, for_device(model.device, cpu=16, gpu=64))
    while requests := list(islice(iter(job.next_request, None), batch_size)):
        replies = model.ask(
            requests, job.prompter.per_request * TOKENS_PER_UTTERANCE, job.prompter.seed
        )
        for request, reply in zip(requests, replies, strict=True):
            job.record_reply(request, reply)
        on_progress()


class LocalModel:
    def __init__(self, name: str) -> None:
        self.device = best_device()
        with loading_pretrained(name, "--model"):
            self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
            if not self.tokenizer.chat_template:
                raise UserError(f"{name} is not a chat model. Give --model an instruct model.")
            model = AutoModelForCausalLM.from_pretrained(name, dtype=DTYPES[fast_precision()])
        self.model = model.to(self.device)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token

    def ask(self, requests: list[Request], max_tokens: int, seed: int) -> list[Reply]:
        opening = {"role": "assistant", "content": REPLY_OPENING}
        inputs = self.tokenizer.apply_chat_template(
            [[*request.messages, opening] for request in requests],
            continue_final_message=True,
            padding=True,
            return_tensors="pt",
            return_dict=True,
        ).to(self.device)
        # Seeded by the requests, so that a resumed job does not draw its earlier replies again.
        torch.manual_seed(int(short_digest([seed, [request.id for request in requests]]), 16))
        generated = self.model.generate(
            **inputs,
            max_new_tokens=max_tokens,
            do_sample=True,
            temperature=0.9,
            top_k=50,
            top_p=1.0,
            pad_token_id=self.tokenizer.pad_token_id,
        )[:, inputs["input_ids"].shape[1] :]
        special = set(self.tokenizer.all_special_ids)
        replies = []
        for tokens, mask in zip(generated.tolist(), inputs["attention_mask"], strict=True):
            words = [token for token in tokens if token not in special]
            finish = "stop" if tokens[-1] in special else "length"
            content = REPLY_OPENING + self.tokenizer.decode(words)
            replies.append(Reply(content, finish, int(mask.sum()), len(words)))
        return replies
