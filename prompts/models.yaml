default: gpt-6-luna
default_local: HuggingFaceTB/SmolLM2-360M-Instruct
models:
  gpt-6-luna:
    # US dollars for a million tokens.
    price: {input: 0.10, output: 0.50}
    parameters: {reasoning_effort: none}
    limit_parameter: max_completion_tokens
