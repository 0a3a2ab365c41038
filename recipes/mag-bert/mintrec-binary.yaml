base: mintrec.yaml
model.beta: 0.04
train: {lr: 1e-5, weight_decay: 0.1}
