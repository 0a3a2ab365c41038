note: Sized for the demo on a CPU.
text.encoder: sentence-transformers/all-MiniLM-L6-v2
train.lr: 1e-4
train.epochs: 8
assist.lr: 2e-5
