note: SDIF-DA's table 1, with its ablations, on twenty intents and on two.
settings:
  seeds: 0,1,2,3,4
rows:
  Text: {method: text, assist.data: none}
  MAG-BERT: {method: mag-bert, assist.data: none}
  MulT: {method: mult, assist.data: none}
  MISA: {method: misa, assist.data: none}
  SDIF-DA: {method: sdif-da}
  SDIF-DA without DA: {method: sdif-da, assist.data: none}
  SDIF-DA without SI: {method: sdif-da, model.shallow_layers: 1}
  SDIF-DA without DI: {method: sdif-da, model.deep_layers: 0}
columns:
  twenty-class: {corpus: mintrec}
  binary: {corpus: mintrec-binary}
