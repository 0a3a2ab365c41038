note: The MIntRec toolkit's settings, though its AdamW has no bias correction and ours has.
model.beta: 0.005
train.choose_by: macro_f1
