# The SDIF-DA paper's method in our own words: priming turns, then the intent, its description and
# the same 20 demonstrations in every request.
demonstrations: 20
rotate: false
priming:
  - role: user
    content: People speak with a purpose, which we call their intent. Are you able to tell the intent behind a spoken line?
  - role: assistant
    content: I am. The wording of a line usually shows what its speaker is after.
  - role: user
    content: Now the reverse. Given an intent, its meaning and some sample lines, could you write new lines with that intent?
  - role: assistant
    content: I could. Name the intent, and I will write lines that carry it.
request:
  - "Intent: $intent"
  - "Description: $description"
  - |
    Demonstrations:
    $examples
  - Write $count new and different utterances with this intent, each shorter than 26 tokens.
  - $format
formats:
  json: 'Reply with JSON alone, in the form {"utterances": ["...", "..."]}'
  list: Reply with a numbered list alone, one utterance on each line.
