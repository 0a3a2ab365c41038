note: |
  MAG-BERT. So that any encoder works, the shift is added before the encoder's own positions and
  layer norm, and its dropout falls on the shift alone.
method: mag-bert
# The MIntRec toolkits' 0.005 hides the media from a model whose label lies in them.
model.beta: 1
train:
  lr: 2e-5
  weight_decay: 0.03
