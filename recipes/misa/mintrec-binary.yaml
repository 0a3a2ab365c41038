base: mintrec.yaml
model: {dropout: 0, difference_weight: 0.6, similarity_weight: 0.6, reconstruction_weight: 0.7}
train: {lr: 2e-5, plateau_factor: 0.3}
