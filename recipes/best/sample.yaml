base: ../sample.yaml
choose: false
train.threshold: validation
