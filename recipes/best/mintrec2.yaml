train: {epochs: 3, batch_size: 32}
