note: |
  SDIF-DA with the settings of its authors' release. Where it departs from the paper:
  the assist set is cleaned, and holds no copy of a validation or test text; the width is the
  text encoder's; batches are padded to their own longest row; training is in mixed precision.
method: sdif-da
train:
  lr: 9e-6
  weight_decay: 0.01
  batch_size: 8
  epochs: 100
  patience: 10
  clip_value: 7
  schedule: plateau
  plateau_epochs: 8
  plateau_factor: 0.5
assist:
  data: augment
  epochs: 1
  lr: 1e-6
  weight_decay: 0.1
  batch_size: 16
  dropout: 0.3
  schedule: constant
