default: gpt-6-luna
# For --local: the first for which the machine has this many GB of memory.
local:
  HuggingFaceTB/SmolLM2-1.7B-Instruct: 12
  HuggingFaceTB/SmolLM2-360M-Instruct: 0
models:
  gpt-6-luna:
    # US dollars for a million tokens.
    price: {input: 0.10, output: 0.50}
    parameters: {reasoning_effort: none}
    limit_parameter: max_completion_tokens
