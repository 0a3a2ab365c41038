# What `choose=true` picks from. Each kind states only what differs from best/base.yaml.

# For intents that differ by topic.
sentence:
  encoders:
    english: sentence-transformers/all-mpnet-base-v2
    multilingual: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  text: {pooling: mean, frozen_share: 0.67, reuse_frozen: true}
  model: {head: cosine, dropout: 0}
  train:
    lr: 3e-4
    new_layers_factor: 4
    batch_size: 32
    label_names: true
    # A few dozen validation rows would pick an epoch by chance.
    keep_last: true
  assist: {keep_head: false, dropout: 0}

# For intents that differ by tone, and for scores.
cloze:
  encoders:
    english: FacebookAI/roberta-base
    multilingual: FacebookAI/xlm-roberta-base
