text.encoder: google-bert/bert-large-uncased
train.lr: 5e-6
model: {width: 80, heads: 2, layers: 2}
