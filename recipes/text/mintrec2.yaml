text.encoder: google-bert/bert-large-uncased
