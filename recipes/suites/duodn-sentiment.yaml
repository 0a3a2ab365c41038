note: DuoDN's appendix table, on MOSI and MOSEI, with those of its baselines that are built in.
settings:
  seeds: 0,1,2,3,4
rows:
  Text: {method: text}
  MAG-BERT: {method: mag-bert}
  MulT: {method: mult}
  MISA: {method: misa}
  DuoDN: {method: duodn}
columns:
  MOSI: {corpus: mosi}
  MOSEI: {corpus: mosei}
