"""`filter` on the usual number of rows and on ten times that."""

from benchmarks.measure import mmintent, scratch, write_utterances

LABELS = ["Apologise", "Ask for help", "Complain", "Greet", "Praise", "Thank"]


def main() -> None:
    with scratch() as folder:
        mmintent("prepare", "sample")
        for rows in (25_000, 250_000):
            table = write_utterances(folder / "rows.tsv", rows, LABELS)
            measured = mmintent(
                "filter", table, "--corpus", "sample", "--out", folder / f"{rows}.jsonl"
            )
            print(f"filter, {rows:>7,} rows: {measured}")


if __name__ == "__main__":
    main()
