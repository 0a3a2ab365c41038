base: mintrec.yaml
model: {heads: 10, layers: 5, audio_kernel: 2}
train: {lr: 1e-5, clip_value: 0.4}
