"""The memory of `predict --out` with 500 intents, on a table and on one ten times as long."""

from benchmarks.measure import TINY_ENCODER, mmintent, scratch, write_utterances

INTENTS = [f"intent{n}" for n in range(500)]

if __name__ == "__main__":
    with scratch() as folder:
        mmintent("prepare", "own", "--source", write_utterances(folder / "own.tsv", 4000, INTENTS))
        mmintent(
            "train",
            "text/own",
            f"text.encoder={TINY_ENCODER}",
            "train.epochs=1",
            "--out",
            folder / "run",
        )
        mmintent("export", folder / "run", "--out", folder / "model")
        for rows in (10_000, 100_000):
            table = write_utterances(folder / "rows.tsv", rows, INTENTS)
            print(
                f"{rows:,} rows:",
                mmintent("predict", folder / "model", table, "--out", folder / "out.csv"),
            )
