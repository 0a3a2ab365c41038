note: |
  With choose=true, the encoder and its settings are picked from candidates.yaml to suit the train
  rows. Otherwise it is RoBERTa with its lower half frozen. It reads the text alone unless
  `modalities` asks for more.
method: best
choose: true
modalities: text
text:
  encoder: FacebookAI/roberta-base
  # Of use where rows are few, so some larger corpora take the mean, which is cheaper.
  pooling: cloze
  frozen_share: 0.5
model.votes: linear
train:
  lr: 1e-4
  new_layers_factor: 10
  batch_size: 16
  # A table of a few dozen rows needs this many. A large one stops early.
  epochs: 30
  clip_norm: 1
  threshold: validation
assist:
  mode: auto
  keep_head: true
  lr: 1e-4
  new_layers_factor: 10
  batch_size: 32
  dropout: 0.1
  clip_norm: 1
