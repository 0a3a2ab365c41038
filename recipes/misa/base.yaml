note: |
  MISA with the MIntRec toolkits' settings. The LSTMs are 256 wide, not as wide as the features,
  and the difference loss is a mean of squares, not a sum.
method: misa
train.lr: 3e-5
