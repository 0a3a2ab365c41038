note: No settings were released for MELD-DA, so it takes MIntRec's.
base: mintrec.yaml
