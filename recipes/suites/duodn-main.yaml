note: DuoDN's table 1, on MIntRec and MELD-DA. Its report holds table 4 and figures 3 and 4.
settings:
  seeds: 0,1,2,3,4
rows:
  Text: {method: text, assist.data: none}
  MAG-BERT: {method: mag-bert, assist.data: none}
  MulT: {method: mult, assist.data: none}
  MISA: {method: misa, assist.data: none}
  SDIF-DA: {method: sdif-da}
  TCL-MAP: {method: tcl-map, assist.data: none}
  DuoDN: {method: duodn, assist.data: none}
columns:
  MIntRec: {corpus: mintrec}
  MELD-DA: {corpus: meld-da}
