train.epochs: 6
