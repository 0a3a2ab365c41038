"""What is particular to each baseline."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from mmintent.models.adaptation import AdaptationGate
from mmintent.models.interface import Steps
from mmintent.models.methods import misa, tcl_map
from tests.test_models import assert_independent_of_batch, build, make_batch, untrained_parameters


def test_the_gate_shifts_a_word_by_beta_of_its_norm():
    torch.manual_seed(0)
    gate = AdaptationGate(16, {"audio": 4}, positions=5, beta=0.05, dropout=0.0)
    words = torch.randn(2, 5, 16)
    shift = gate(words, {"audio": 100 * torch.randn(2, 5, 4)}) - words
    torch.testing.assert_close(shift.norm(dim=-1), 0.05 * words.norm(dim=-1))


def test_mult_has_six_directed_transformers(encoder):
    assert len(build("mult", encoder).crossmodal) == 6


def test_misa_reads_sequences_as_a_packed_bidirectional_lstm_would():
    torch.manual_seed(0)
    ours, reference = (
        misa.StackedBiLSTM(3, misa.Settings(width=4)),
        nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True),
    )
    weights = {
        name.replace("l0", f"l{layer}{suffix}"): values
        for suffix, lstms in (("", ours.forwards), ("_reverse", ours.backwards))
        for layer, lstm in enumerate(lstms)
        for name, values in lstm.state_dict().items()
    }
    reference.load_state_dict(weights)
    values, lengths = torch.randn(2, 5, 3), torch.tensor([5, 2])
    _, (ends, _) = reference(nn.utils.rnn.pack_padded_sequence(values, lengths, batch_first=True))
    found = ours(Steps(values, torch.arange(5) < lengths[:, None]))
    torch.testing.assert_close(found, ends.transpose(0, 1).flatten(1))


def test_misa_losses():
    spread, constant = torch.tensor([[0.0], [1.0]]), torch.tensor([[0.25], [0.25]])
    assert misa.central_moment_discrepancy(spread, constant).item() == 0.25 + 0.5**2 + 0.5**4
    first, second = torch.tensor([[[1.0], [1], [-1], [-1]], [[1], [-1], [1], [-1]]])
    assert (misa.overlap(first, second).item(), misa.overlap(first, first).item()) == (0, 16)


def test_tcl_map_contrasts_the_mask_with_the_true_label(encoder):
    loss = tcl_map.nt_xent(torch.eye(2), 3 * torch.eye(2), temperature=0.5)
    assert loss.item() == pytest.approx(-math.log(math.e**2 / (math.e**2 + 2)))
    model = build("tcl-map", encoder).eval()
    batch = make_batch(model)
    before = model(batch).losses["contrastive"]
    batch.targets.fill_(2)
    assert model(batch).losses["contrastive"] != before


def test_misas_discriminator_learns_the_modality_and_the_shared_parts_unlearn_it(encoder):
    model = build("misa", encoder, similarity="adversarial", reversal=0.8, width=8).eval()
    h_c = torch.rand(3, 2, 8, requires_grad=True)
    plain = F.cross_entropy(model.discriminator(h_c.flatten(0, 1)), torch.arange(6) // 2)
    weights = [h_c, model.discriminator[0].weight]
    ours, theirs = (
        torch.autograd.grad(loss, weights) for loss in (model.similarity_loss(list(h_c)), plain)
    )
    torch.testing.assert_close(ours, (-0.8 * theirs[0], theirs[1]))


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("misa", {"similarity": "adversarial", "norm_between_lstms": True, "summary": "mean"}),
        ("mult", {"audio_kernel": 2, "layers": 1}),
    ],
)
def test_the_recipes_variants_ignore_padding_and_train_every_weight(encoder, method, settings):
    assert_independent_of_batch(build(method, encoder, **settings))
    assert untrained_parameters(build(method, encoder, **settings)) == []
