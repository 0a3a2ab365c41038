note: DuoDN's table 3, without each modality and each module.
settings:
  method: duodn
  seeds: 0,1,2,3,4
rows:
  Text: {method: text}
  DuoDN without video: {modalities: [text, audio]}
  DuoDN without audio: {modalities: [text, video]}
  DuoDN without CIM: {model.counterfactual: false}
  DuoDN without SL: {model.contrastive: none}
  DuoDN without Duo: {model.dual: false}
  DuoDN without CIM and SL: {model.counterfactual: false, model.contrastive: none}
  DuoDN: {}
columns:
  MIntRec: {corpus: mintrec}
  MELD-DA: {corpus: meld-da}
