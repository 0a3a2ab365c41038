"""Two corpora with three train rows an intent: MIntRec, and the banking domain of CLINC150."""

from collections import Counter
from pathlib import Path

import mmintent
from benchmarks.measure import SHARED
from mmintent.files.json_files import write_json_lines
from mmintent.files.tables import read_table
from mmintent.runtime import workspace
from mmintent.stats.sampling import seeded_rank

BANKING = (
    *("account_blocked", "balance", "bill_balance", "bill_due", "freeze_account", "interest_rate"),
    *("min_payment", "order_checks", "pay_bill", "pin_change", "report_fraud", "routing"),
    *("spending_history", "transactions", "transfer"),
)
FILES = {
    "banking-3": ("few-shot/clinc150", ["train.csv", "validation.csv", "test.csv"]),
    "mintrec-3": ("mintrec", ["train.tsv", "dev.tsv", "test.tsv"]),
}
# What `augment --intents` is given. MIntRec's intents have descriptions, and CLINC150's do not.
INTENTS: dict[str, str | Path] = {
    "banking-3": "banking-3",
    "mintrec-3": workspace.PROMPTS / "intents" / "mintrec.yaml",
}


def prepare(name: str) -> list[dict[str, str]]:
    """Returns the rows of the validation split, and those of train that the corpus leaves out."""
    folder, files = FILES[name]
    rows, spare, taken = [], [], Counter[str]()
    for split, file in zip(("train", "validation", "test"), files, strict=True):
        records = read_table(SHARED / folder / file, {"text": ["text"], "label": ["label"]})
        for record in sorted(records, key=lambda one: seeded_rank(0, one["text"])):
            if name == "mintrec-3" or record["label"] in BANKING:
                taken[record["label"]] += 1
                is_spare = split == "train" and taken[record["label"]] > 3
                (spare if is_spare else rows).append(record.cells | {"split": split})
    table = workspace.home() / f"{name}.jsonl"
    write_json_lines(table, rows)
    mmintent.prepare(name, table)
    return spare + [row for row in rows if row["split"] == "validation"]
