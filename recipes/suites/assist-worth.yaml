note: |
  Does a synthetic set help a corpus? With and without assist learning, at 1 to 100% of train.
  Give it corpus=NAME and assist.data=FILE. The small encoder keeps it to minutes on a GPU.
settings:
  method: text
  corpus: mintrec
  seeds: 0,1,2
  text.encoder: sentence-transformers/all-MiniLM-L6-v2
  text.pooling: mean
  train.lr: 1e-4
  train.schedule: constant
  train.patience: 4
  train.choose_by: accuracy
  assist.data: augment
  assist.lr: 1e-4
  assist.batch_size: 32
rows:
  1%: {train.fraction: 0.01, train.patience: 20}
  5%: {train.fraction: 0.05, train.patience: 10}
  10%: {train.fraction: 0.1, train.patience: 8}
  20%: {train.fraction: 0.2}
  30%: {train.fraction: 0.3}
  100%: {train.fraction: 1}
columns:
  without: {assist.data: none}
  with assist: {}
