note: |
  The toolkit's file states a decay of 0.1, which is followed here, though its code applies 0.01.
  Its AdamW has no bias correction and ours has.
train.choose_by: macro_f1
