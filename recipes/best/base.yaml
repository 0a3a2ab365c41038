note: |
  What we recommend: a strong sentence encoder, and the settings that validation bore out.
  It reads the text alone unless `modalities` asks for more.
method: best
modalities: text
text.encoder: sentence-transformers/all-mpnet-base-v2
text.pooling: mean
train:
  lr: 5e-5
  new_layers_factor: 20
  batch_size: 32
  epochs: 4
  clip_norm: 1
  threshold: validation
assist:
  keep_head: true
  lr: 5e-5
  new_layers_factor: 20
  batch_size: 64
  dropout: 0.1
  clip_norm: 1
