note: The text-only control, with the settings of the MIntRec toolkits.
method: text
modalities: text
train:
  lr: 2e-5
  weight_decay: 0.1
assist:
  # With few real rows, a fresh head loses all that the assist stage gained.
  keep_head: true
