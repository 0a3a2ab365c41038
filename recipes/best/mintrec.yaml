note: |
  It first learns from MIntRec 2.0's train split, less the rows that overlap MIntRec's validation
  and test texts. The papers use no such data; assist.data=none leaves it out.
  Other assist.data comes after it.
text.pooling: mean
train: {epochs: 4, batch_size: 32, lr: 5e-5}
assist: {data: "corpus:mintrec2", related: mintrec2, epochs: 2}
choose: false
