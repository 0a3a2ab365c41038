train.choose_by: macro_f1
