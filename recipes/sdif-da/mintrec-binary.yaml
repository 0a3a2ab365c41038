model:
  cross_layers: 3
  cross_heads: 2
  cross_dropout: 0.3
  deep_layers: 2
  deep_heads: 1
  deep_dropout: 0.1
train:
  lr: 8e-6
  weight_decay: 0.03
  clip_value: 1
  plateau_epochs: 4
  plateau_factor: 0.2
assist:
  epochs: 5
  lr: 9e-7
  batch_size: 32
  dropout: 0
  clip_value: 1
