note: |
  The MIntRec toolkit's settings. Its LSTMs read only as many frames as the text has tokens; ours
  read them all.
model.summary: ends
train:
  choose_by: macro_f1
  schedule: plateau
  plateau_on: measure
  plateau_epochs: 1
  plateau_factor: 0.5
