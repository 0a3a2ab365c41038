base: mintrec.yaml
train.lr: 1e-5
