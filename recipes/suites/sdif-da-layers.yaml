note: SDIF-DA's table 2, on the subsets of its three shallow layers.
settings:
  method: sdif-da
  seeds: 0,1,2,3,4
rows:
  Text: {method: text, assist.data: none}
  Layer 1: {model.shallow_layers: [1]}
  Layer 2: {model.shallow_layers: [2]}
  Layer 3: {model.shallow_layers: [3]}
  Layers 2 and 3: {model.shallow_layers: [2, 3]}
  Layers 1 and 2: {model.shallow_layers: [1, 2]}
  SDIF-DA: {}
columns:
  twenty-class: {corpus: mintrec}
  binary: {corpus: mintrec-binary}
