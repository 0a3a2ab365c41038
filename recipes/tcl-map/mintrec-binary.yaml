base: mintrec.yaml
