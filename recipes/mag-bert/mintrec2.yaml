text.encoder: google-bert/bert-large-uncased
train.lr: 5e-6
