"""A chat model in this process names an intent, by the probability that it gives each name."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from mmintent.llm.intent_prompt import inert
from mmintent.llm.local_model import load_chat_model
from mmintent.llm.prompt_states import Tokens, prompt_states
from mmintent.runtime.devices import enough_memory
from mmintent.runtime.pretrained import quiet_transformers
from mmintent.store.journal import Reply, Request, parts_of

# Names that start alike take another pass to tell apart, unless their start is this much less
# likely than the likeliest. They then share it.
WORTH_A_PASS = math.log(0.02)


class LocalAnswerer:
    def __init__(self, name: str, intents: Sequence[str], opening: str, sees: bool) -> None:
        """The model's reply is begun for it with `opening`."""
        self.model, self.reader = load_chat_model(name, "model.name=", sees)
        tokenizer = getattr(self.reader, "tokenizer", self.reader)
        self.opening = opening
        # A model with eyes has a processor, and reads each prompt afresh.
        self.states = prompt_states(self.model) if tokenizer is self.reader else None
        # The closing token tells a name from a longer one that starts with it.
        self.names = {
            name: [*tokenizer.encode(f" {name}", add_special_tokens=False), tokenizer.eos_token_id]
            for name in map(inert, intents)
        }

    @enough_memory("Give model.name a smaller model")
    @torch.inference_mode()
    def ask(self, request: Request) -> Reply:
        """As from a server whose every name is one token."""
        messages = [*request.messages, {"role": "assistant", "content": self.opening}]
        length, logits_after = (self._reading if self.states else self._seeing)(messages)
        found = self._share_out(list(self.names), 0, 0.0, logits_after)
        ranked = sorted(found.items(), key=lambda pair: -pair[1])
        return Reply(ranked[0][0], "stop", length, 1, tokens=[[(f"{n}\n", p) for n, p in ranked]])

    def _share_out(
        self, names: list[str], depth: int, reach: float, logits_after: Callable[[Tokens], Tensor]
    ) -> dict[str, float]:
        """The log probability of each of `names`, whose first `depth` tokens have `reach`."""
        by_token = defaultdict(list)
        for name in names:
            by_token[self.names[name][min(depth, len(self.names[name]) - 1)]].append(name)
        if all(len(self.names[name]) <= depth for name in names) or len(names) == 1:
            return dict.fromkeys(names, reach - math.log(len(names)))
        if len(by_token) == 1:
            return self._share_out(names, depth + 1, reach, logits_after)
        logs = logits_after(self.names[names[0]][:depth]).float().log_softmax(-1)[list(by_token)]
        found: dict[str, float] = {}
        for alike, log in zip(by_token.values(), logs.tolist(), strict=True):
            if log - logs.max() > WORTH_A_PASS:
                found |= self._share_out(alike, depth + 1, reach + log, logits_after)
            else:
                found |= dict.fromkeys(alike, reach + log - math.log(len(alike)))
        return found

    def _reading(self, messages: list[dict[str, Any]]) -> tuple[int, Callable[[Tokens], Tensor]]:
        states = self.states
        assert states is not None
        ids = self.reader.apply_chat_template(messages, continue_final_message=True)["input_ids"]
        return len(ids), lambda more: states.start(ids + more)[0]

    def _seeing(self, messages: list[dict[str, Any]]) -> tuple[int, Callable[[Tokens], Tensor]]:
        with quiet_transformers():
            given = self.reader.apply_chat_template(
                [message | {"content": _parts(message)} for message in messages],
                continue_final_message=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                # A frame is small, and would be blown up to be cut into tiles.
                processor_kwargs={"do_image_splitting": False},
            ).to(self.model.device, self.model.dtype)
        first = self.model(**given, use_cache=True, logits_to_keep=1)

        def logits_after(more: Tokens) -> Tensor:
            if not more:
                return first.logits[0, -1]
            logits = self.model(given.input_ids.new_tensor([more]), cache=first.cache).logits
            first.cache.crop(-len(more))
            return logits[0, -1]

        return given.input_ids.shape[1], logits_after


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    """From the API's form to that of transformers."""
    return [
        {"type": "image", "url": part["image_url"]["url"]} if "image_url" in part else part
        for part in parts_of(message)
    ]
