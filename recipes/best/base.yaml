note: |
  RoBERTa with its lower half frozen, an out-of-scope threshold fitted on validation, and the assist
  stage's head kept. It reads the text alone unless `modalities` asks for more.
method: best
modalities: text
text:
  encoder: FacebookAI/roberta-base
  # Of use where rows are few, so some larger corpora take the mean, which is cheaper.
  pooling: cloze
  frozen_share: 0.5
train:
  lr: 1e-4
  new_layers_factor: 10
  batch_size: 16
  # A table of a few dozen rows needs this many. A large one stops early.
  epochs: 30
  clip_norm: 1
  threshold: validation
assist:
  keep_head: true
  lr: 1e-4
  new_layers_factor: 10
  batch_size: 32
  dropout: 0.1
  clip_norm: 1
