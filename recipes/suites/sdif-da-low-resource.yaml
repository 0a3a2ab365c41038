note: SDIF-DA's figure 3, at 1 to 30% of train.
settings:
  seeds: 0,1,2,3,4
rows:
  Text: {method: text, assist.data: none}
  MAG-BERT: {method: mag-bert, assist.data: none}
  MulT: {method: mult, assist.data: none}
  MISA: {method: misa, assist.data: none}
  SDIF-DA: {method: sdif-da}
columns:
  twenty-class 1%: {corpus: mintrec, train.fraction: 0.01}
  twenty-class 5%: {corpus: mintrec, train.fraction: 0.05}
  twenty-class 10%: {corpus: mintrec, train.fraction: 0.1}
  twenty-class 20%: {corpus: mintrec, train.fraction: 0.2}
  twenty-class 30%: {corpus: mintrec, train.fraction: 0.3}
  binary 1%: {corpus: mintrec-binary, train.fraction: 0.01}
  binary 5%: {corpus: mintrec-binary, train.fraction: 0.05}
  binary 10%: {corpus: mintrec-binary, train.fraction: 0.1}
  binary 20%: {corpus: mintrec-binary, train.fraction: 0.2}
  binary 30%: {corpus: mintrec-binary, train.fraction: 0.3}
