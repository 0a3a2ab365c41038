note: |
  MulT with the MIntRec toolkits' settings. Attention is masked for padding and is not causal, and
  one dropout of 0.1 serves everywhere.
method: mult
train:
  lr: 3e-5
  clip_value: 0.5
