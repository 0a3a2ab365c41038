train: {epochs: 3, batch_size: 32, lr: 5e-5}
choose: false
