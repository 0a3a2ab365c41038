note: |
  RoBERTa-large, which first learns from MIntRec 2.0's train split, less the rows that overlap
  MIntRec's validation and test texts. The papers use no such data; assist.data=none leaves it out.
text: {encoder: FacebookAI/roberta-large, frozen_share: 0.67, max_tokens: 40}
train: {epochs: 3, batch_size: 32, lr: 6e-5}
assist: {data: "corpus:mintrec2", lr: 6e-5}
