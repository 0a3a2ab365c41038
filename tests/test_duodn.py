"""Each loss against a small case worked out here with plain arithmetic, and each ablation."""

import math
from dataclasses import replace

import pytest
import torch

from mmintent.models.methods import duodn
from tests.test_models import build, make_batch, untrained_parameters

# Unit vectors at these angles, so that each cosine is that of a difference.
TEXT_ANGLES, MEDIUM_ANGLES, TEMPERATURE = [0.0, 1.0, 2.5], [0.3, 2.0, -1.0], 0.5
TERMS = {"sem_tv", "sem_ta", "ie_sem", "ie_mod"}


def vectors(angles, length):
    return length * torch.tensor([[math.cos(angle), math.sin(angle)] for angle in angles])


def likeness(first, second):
    return math.exp(math.cos(first - second) / TEMPERATURE)


def test_infonce():
    terms = [
        -math.log(likeness(ours[i], theirs[i]) / sum(likeness(ours[i], other) for other in theirs))
        for ours, theirs in ((TEXT_ANGLES, MEDIUM_ANGLES), (MEDIUM_ANGLES, TEXT_ANGLES))
        for i in range(3)
    ]
    loss = duodn.infonce_loss(vectors(TEXT_ANGLES, 2), vectors(MEDIUM_ANGLES, 5), TEMPERATURE)
    assert loss.item() == pytest.approx(sum(terms) / 6, rel=1e-5)


def test_equation_3_as_printed():
    terms = []
    for i in range(3):
        others = [(m[i], m[j]) for m in (TEXT_ANGLES, MEDIUM_ANGLES) for j in range(3) if j != i]
        positive = likeness(TEXT_ANGLES[i], MEDIUM_ANGLES[i])
        terms.append(-math.log(positive / sum(likeness(*pair) for pair in others)))
    text, medium = vectors(TEXT_ANGLES, 2), vectors(MEDIUM_ANGLES, 5)
    assert duodn.printed_loss(text, medium, TEMPERATURE).item() == pytest.approx(
        sum(terms) / 3, rel=1e-5
    )
    assert duodn.printed_loss(text[:1], medium[:1], TEMPERATURE).item() == 0


def test_each_indirect_effect_changes_one_path_and_scores_the_difference(encoder):
    model = build("duodn", encoder, width=8).eval()
    calls, noises, passes = [], [], []
    model.decoder.register_forward_hook(lambda _, given, logits: calls.append((given[0], logits)))
    model.confounder["audio"].register_forward_hook(lambda _, given, noise: noises.append(noise))
    model.text.register_forward_hook(lambda *_: passes.append(1))
    batch = make_batch(model)
    output = model(batch)
    (facts, logits), *counterfactuals = calls
    assert len(passes) == 1 and not torch.equal(*noises)
    # M_out is two semantic vectors, then three modality vectors.
    changes = {"ie_sem": [True] * 2 + [False] * 3, "ie_mod": [False] * 2 + [True] * 3}
    for (name, changed), (joint, other) in zip(changes.items(), counterfactuals, strict=True):
        assert (joint != facts).view(3, 5, 8).any(2).any(0).tolist() == changed
        effects = (logits - other).tolist()
        terms = [math.log(sum(map(math.exp, row))) - row[n] for n, row in enumerate(effects)]
        assert output.losses[name].item() == pytest.approx(sum(terms) / 3, rel=1e-5)
    calls.clear()
    assert model(replace(batch, targets=None)).losses == {} and len(calls) == 1


@pytest.mark.parametrize(
    ("settings", "terms", "absent"),
    [
        ({}, TERMS, ()),
        ({"modalities": ("text", "audio")}, TERMS - {"sem_tv"}, ("video",)),
        ({"modalities": ("text", "video")}, TERMS - {"sem_ta"}, ("audio",)),
        ({"counterfactual": False}, {"sem_tv", "sem_ta"}, ("confounder",)),
        ({"contrastive": "none"}, {"ie_sem", "ie_mod"}, ()),
        ({"contrastive": "printed"}, TERMS, ()),
        ({"contrastive": "none", "counterfactual": False}, set(), ("confounder",)),
        ({"dual": False}, TERMS, ("MLP_sem",)),
    ],
)
def test_an_ablation_removes_what_it_names(encoder, settings, terms, absent):
    model = build("duodn", encoder, **settings)
    assert model(make_batch(model)).losses.keys() == terms
    names = " ".join(name for name, _ in model.named_parameters())
    parts = ("audio", "video", "confounder", "MLP_sem")
    assert tuple(part for part in parts if part not in names) == absent
    assert untrained_parameters(model) == []
