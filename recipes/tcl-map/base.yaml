note: |
  TCL-MAP with its authors' settings. The prompt attends to video and audio as one sequence, so
  that either can be absent. A label's token is the mean of its name's word embeddings; a score has
  no name, so regression has no contrastive loss. The shift is as in mag-bert. One dropout of 0.1
  serves the whole prompt, and AdamW has bias correction, which the authors turn off.
method: tcl-map
train:
  lr: 2e-5
  weight_decay: 0.1
