note: |
  Adapters on an 8B decoder, sized for one 80 GB GPU. It has not been run: its memory is worked out
  in docs/large-models.md from smaller models, and its rates are common ones for adapters.
  Add method=duodn modalities=text,audio,video to put another method on it.
method: text
modalities: text
text: {encoder: Qwen/Qwen3-8B, lora: 16, gradient_checkpointing: true}
train:
  lr: 1e-4
  new_layers_factor: 2
  batch_size: 16
  epochs: 5
  patience: 2
  clip_norm: 1
  threshold: validation
