note: The text-only control on every public corpus, with an encoder small enough for a CPU.
settings:
  method: text
  seeds: 0,1,2
  text.encoder: sentence-transformers/all-MiniLM-L6-v2
  train.lr: 1e-4
rows:
  Text: {}
columns:
  MIntRec: {corpus: mintrec, train.epochs: 6, train.choose_by: accuracy}
  binary MIntRec: {corpus: mintrec-binary, train.epochs: 3, train.choose_by: accuracy}
  MOSI: {corpus: mosi, train.epochs: 3}
  MELD-DA: {corpus: meld-da, train.epochs: 2, train.batch_size: 32}
  MIntRec 2.0: {corpus: mintrec2, train.epochs: 3, train.batch_size: 32}
  MOSEI: {corpus: mosei, train.epochs: 1, train.batch_size: 32}
