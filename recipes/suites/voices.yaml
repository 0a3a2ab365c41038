note: |
  Every method, and DuoDN's ablations, on a corpus whose label is in the voice alone.
  It is sized for RAVDESS, prepared as `voices`. The words say nothing, so the text encoder is tiny.
settings:
  corpus: voices
  seeds: 0,1,2
  modalities: text,audio
  assist.data: none
  text.encoder: google/bert_uncased_L-2_H-128_A-2
  train: {lr: 5e-4, epochs: 8, batch_size: 32, schedule: linear}
rows:
  Text: {method: text}
  Best: {method: best}
  SDIF-DA: {method: sdif-da}
  DuoDN: {method: duodn}
  MAG-BERT: {method: mag-bert}
  MulT: {method: mult}
  MISA: {method: misa}
  TCL-MAP: {method: tcl-map}
  DuoDN without CIM: {method: duodn, model.counterfactual: false}
  DuoDN without SL: {method: duodn, model.contrastive: none}
  DuoDN without CIM and SL: {method: duodn, model.counterfactual: false, model.contrastive: none}
  DuoDN without Duo: {method: duodn, model.dual: false}
columns:
  voices: {}
