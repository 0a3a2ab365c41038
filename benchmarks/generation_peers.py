"""Sends the prompts in FOLDER through a peer toolkit. Runs in that toolkit's own environment."""

import json
import os
import sys
from pathlib import Path
from typing import Any

MODEL = "gpt-6-luna"


def curator(prompts: list, url: str, tuned: bool) -> list[str]:
    from bespokelabs import curator

    class Writer(curator.LLM):
        def prompt(self, row: dict) -> Any:
            return row["messages"]

        def parse(self, row: dict, response: str) -> dict:
            return {"reply": response}

    settings: dict[str, Any] = {"base_url": url}
    if tuned:
        settings |= {"max_requests_per_minute": 10_000, "max_tokens_per_minute": 100_000_000}
    writer = Writer(model_name=MODEL, backend="openai", backend_params=settings)
    return list(writer([{"messages": messages} for messages in prompts]).dataset["reply"])


def distilabel(prompts: list, url: str, tuned: bool) -> list[str]:
    from distilabel.models import OpenAILLM
    from distilabel.pipeline import Pipeline
    from distilabel.steps import LoadDataFromDicts
    from distilabel.steps.tasks import ChatGeneration

    with Pipeline() as pipeline:
        rows = [{"messages": messages} for messages in prompts]
        load = LoadDataFromDicts(data=rows, **({"batch_size": len(rows)} if tuned else {}))
        batching = {"input_batch_size": len(rows)} if tuned else {}
        load >> ChatGeneration(llm=OpenAILLM(model=MODEL, base_url=url), **batching)
    return list(pipeline.run(use_cache=False)["default"]["train"]["generation"])


if __name__ == "__main__":
    name, setting, base_url, folder = sys.argv[1:]
    # No cache from an earlier run, and no traffic but to the loopback server.
    os.environ |= dict.fromkeys(("CURATOR_CACHE_DIR", "DISTILABEL_CACHE_DIR", "HF_HOME"), folder)
    os.environ |= {"TELEMETRY_ENABLED": "false", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    os.environ |= {"HF_HUB_OFFLINE": "1"}
    asked = json.loads(Path(folder, "prompts.json").read_bytes())
    replies = {"curator": curator, "distilabel": distilabel}[name](
        asked, base_url, setting == "tuned"
    )
    texts = [text for reply in replies if reply for text in json.loads(reply)["utterances"]]
    Path(folder, "texts.json").write_text(json.dumps(texts), encoding="utf-8")
