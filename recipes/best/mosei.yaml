text.pooling: mean
train: {epochs: 2, batch_size: 32}
choose: false
