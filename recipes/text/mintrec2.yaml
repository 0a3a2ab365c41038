note: |
  For training with UNK rows, the MIntRec 2.0 toolkit sets train.lr=1e-5, as the duodn-mintrec2
  suite does.
text.encoder: google-bert/bert-large-uncased
train.epochs: 40
