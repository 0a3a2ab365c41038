note: |
  DuoDN. Its authors published no code and no settings, so these are our choices: the baselines'
  optimiser; a projection to width 256; two-layer MLPs; one attention layer with a residual sum
  and a layer norm for each of the five fusions, pooled by the mean; temperature 0.5.
  The contrastive loss is InfoNCE, as the prose has it; model.contrastive=printed gives equations
  3 and 4. On scores, the indirect-effect losses are L1, like the task's.
method: duodn
train:
  lr: 2e-5
  weight_decay: 0.03
