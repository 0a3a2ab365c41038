base: ../sample.yaml
