note: The text-only control, with the settings of the MIntRec toolkits.
method: text
modalities: text
train:
  lr: 2e-5
  weight_decay: 0.1
