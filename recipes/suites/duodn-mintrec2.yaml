note: DuoDN's table 2, on MIntRec 2.0, trained without and with out-of-scope rows.
settings:
  corpus: mintrec2
  seeds: 0,1,2,3,4
rows:
  Text: {method: text}
  MAG-BERT: {method: mag-bert}
  MulT: {method: mult}
  DuoDN: {method: duodn}
columns:
  without out-of-scope rows: {train.out_of_scope: false}
  with out-of-scope rows: {train.out_of_scope: true}
