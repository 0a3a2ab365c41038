note: |
  MulT with the MIntRec toolkit's settings. Attention is masked for padding and is not causal, and
  one dropout of 0.1 stands for the toolkit's eight, which run from 0 to 0.4.
method: mult
train:
  lr: 3e-5
  weight_decay: 0
  clip_value: 0.5
  schedule: plateau
  plateau_factor: 0.1
