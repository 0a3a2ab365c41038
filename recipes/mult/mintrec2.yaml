note: |
  For training with UNK rows, the MIntRec 2.0 toolkit sets model.heads=4 model.layers=8, as the
  duodn-mintrec2 suite does.
text.encoder: google-bert/bert-large-uncased
model: {width: 80, heads: 2, layers: 2}
train: {lr: 5e-6, epochs: 40, plateau_on: measure}
