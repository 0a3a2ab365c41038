note: These settings follow the other corpora's, and were not measured on this one.
text.pooling: mean
train: {epochs: 2, batch_size: 32}
