# Published test results, from the SDIF-DA and DuoDN papers: accuracy in percent, or MAE. All but
# `text` use three modalities. `rows` is the size of the test split that they were measured on.
mintrec:
  rows: 445
  accuracy:
    {text: 70.88, mag-bert: 72.65, mult: 72.52, misa: 72.29, tcl-map: 73.62, sdif-da: 73.71, duodn: 75.28}
mintrec-binary:
  rows: 445
  accuracy: {text: 88.09, mag-bert: 89.24, mult: 89.19, misa: 89.21, sdif-da: 90.79}
meld-da:
  rows: 1998
  accuracy: {mag-bert: 60.63, mult: 60.36, misa: 59.98, tcl-map: 61.75, sdif-da: 61.31, duodn: 62.86}
mintrec2:
  rows: 3230
  accuracy: {text: 55.61, mag-bert: 56.20, mult: 56.00, duodn: 57.76}
  accuracy_without_out_of_scope: {text: 43.24, mag-bert: 44.80, mult: 46.14, duodn: 48.11}
mosi:
  rows: 686
  mae: {mult: 0.861, misa: 0.804, duodn: 0.700}
mosei:
  rows: 4659
  mae: {mult: 0.580, misa: 0.568, duodn: 0.528}
