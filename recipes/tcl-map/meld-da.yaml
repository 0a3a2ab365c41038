train.lr: 3e-5
model.temperature: 0.07
