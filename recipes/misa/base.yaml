note: |
  MISA. The LSTMs are 256 wide, not as wide as the features, the difference loss is a mean of
  squares, and one decoder serves every modality.
method: misa
model:
  similarity: adversarial
  norm_between_lstms: true
  # The end states of a long recording say little about its middle.
  summary: mean
train: {lr: 3e-5, weight_decay: 0, schedule: constant}
