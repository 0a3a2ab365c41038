base: ../sample.yaml
choose: false
