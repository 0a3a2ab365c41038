"""What a user could do on MIntRec without a chat model, with the encoder that finds examples."""

from statistics import mode

import numpy as np
from sklearn.linear_model import LogisticRegression

import mmintent
from benchmarks.measure import SHARED, scratch
from mmintent.models.methods.chat import Settings
from mmintent.models.retrieval import Retriever
from mmintent.store.corpus import open_corpus


def main() -> None:
    with scratch():
        mmintent.prepare("mintrec", SHARED / "mintrec")
        corpus, encoder = (
            open_corpus("mintrec"),
            mmintent.recipes("chat/mintrec").config.text.encoder,
        )
        texts, known = corpus.column("text", "train"), corpus.targets("train")
        retriever = Retriever(encoder, texts)
        regression = LogisticRegression(C=10, max_iter=1000).fit(retriever.vectors(texts), known)
        for split in ("validation", "test"):
            asked, truth = corpus.column("text", split), corpus.targets(split)
            votes = [
                mode(known[places]) for places in retriever.nearest(asked, Settings.demonstrations)
            ]
            voted, fitted = (
                np.mean(votes == truth),
                regression.score(retriever.vectors(asked), truth),
            )
            print(f"{split}: commonest label {100 * voted:.1f}, regression {100 * fitted:.1f}")


if __name__ == "__main__":
    main()
