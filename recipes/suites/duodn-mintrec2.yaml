note: DuoDN's table 2, on MIntRec 2.0, trained without and with out-of-scope rows.
settings:
  corpus: mintrec2
  seeds: 0,1,2,3,4
# The baselines' authors released other settings for each of the two ways to train.
rows:
  Text without UNK: {method: text, train.out_of_scope: false}
  MAG-BERT without UNK: {method: mag-bert, train.out_of_scope: false}
  MulT without UNK: {method: mult, train.out_of_scope: false}
  DuoDN without UNK: {method: duodn, train.out_of_scope: false}
  Text: {method: text, train.lr: 1e-5}
  MAG-BERT: {method: mag-bert, train.weight_decay: 0.1}
  MulT: {method: mult, model: {heads: 4, layers: 8}}
  DuoDN: {method: duodn}
columns:
  mintrec2: {}
