text.encoder: google-bert/bert-large-uncased
train.epochs: 40
