note: |
  MAG-BERT with the MIntRec toolkits' settings. So that any encoder works, the shift is added before
  the encoder's own positions and layer norm, and the dropout of 0.5 falls on the shift alone.
method: mag-bert
train:
  lr: 2e-5
  weight_decay: 0.03
