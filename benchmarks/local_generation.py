"""`augment --local` beside plain `generate` loops: the same model, prompts and sampling.

Each counts distinct utterances a second, without the loading of the model.
"""

import sys
import time
from collections.abc import Callable

import torch
from transformers import AutoModelForCausalLM

from mmintent.language.text import text_key
from mmintent.llm.prices import load_catalogue
from mmintent.runtime.allocator import keep_freed_memory
from mmintent.store.journal import Reply
from mmintent.synthetic.augmentation import PER_LOCAL_REQUEST
from mmintent.synthetic.intents import load_intents
from mmintent.synthetic.local import LocalModel
from mmintent.synthetic.prompts import Prompter, load_style
from mmintent.synthetic.replies import read_utterances

# A plain loop asks for a list, and is given this many tokens of it.
LIST_TOKENS, BATCH = 64, 16


def timed(title: str, write: Callable[[], list[Reply]]) -> None:
    started = time.perf_counter()
    texts = {text_key(text) for reply in write() for text in read_utterances(reply)}
    print(f"{title}: {len(texts) / (time.perf_counter() - started):.2f} a second", flush=True)


def main(name: str) -> None:
    intents = load_intents("mintrec", None, 1, 0)
    prompter = Prompter(intents, load_style("plain"), PER_LOCAL_REQUEST, "list", 0)
    requests = [prompter.request(intent, 0) for intent in intents.intents]
    ours = LocalModel(name)
    timed("--local", lambda: [ours.ask(one, PER_LOCAL_REQUEST, 0) for one in requests[:3]])
    tokenizer, model = (
        ours.tokenizer,
        AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32),
    )
    tokenizer.padding_side = "left"

    def generate(count: int) -> list[Reply]:
        chats = [one.messages for one in requests[:count]]
        inputs = tokenizer.apply_chat_template(
            chats, continue_final_message=True, padding=True, return_tensors="pt"
        )
        drawn = model.generate(
            **inputs, max_new_tokens=LIST_TOKENS, do_sample=True, min_p=0.03, top_k=0
        )
        lists = tokenizer.batch_decode(
            drawn[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )
        return [Reply(f'4. "{text}', "length", 0, 0) for text in lists]

    timed("generate, a prompt at a time", lambda: generate(1))
    timed(f"generate, {BATCH} prompts at a time", lambda: generate(BATCH))


if __name__ == "__main__":
    keep_freed_memory()
    main(sys.argv[1] if sys.argv[1:] else load_catalogue().default_local)
