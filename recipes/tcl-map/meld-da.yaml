base: mintrec.yaml
model: {temperature: 0.07, shift_dropout: 0.4}
train: {lr: 3e-5, clip_value: 0.4}
