# The default for a local model, which drifts under a long prompt. Its examples are those that open
# its reply.
demonstrations: 3
rotate: true
priming: []
request:
  - "Intent: $intent"
  - "Description: $description"
  - Write $count different things that someone with exactly this intent would say. Make the intent plain in each one, and vary the wording.
  - $format
formats:
  json: 'Reply with JSON alone, in the form {"utterances": ["...", "..."]}'
  list: Reply with a numbered list.
