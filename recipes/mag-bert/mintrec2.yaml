note: |
  The MIntRec 2.0 toolkit's settings, though its AdamW has no bias correction and ours has.
  For training with UNK rows it also sets train.weight_decay=0.1, as the duodn-mintrec2 suite does.
text.encoder: google-bert/bert-large-uncased
model.beta: 0.005
train: {lr: 5e-6, epochs: 40}
