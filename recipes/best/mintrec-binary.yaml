text.pooling: mean
train: {epochs: 4, batch_size: 32}
choose: false
