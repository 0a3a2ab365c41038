import re

import pytest

import mmintent
from mmintent import UserError
from mmintent.files.recipes import load_recipe, load_suite, suite_notes
from mmintent.models.registry import resolve_method


@pytest.mark.parametrize("name", mmintent.recipes())
def test_a_printed_recipe_loads_to_the_same_settings(tmp_path, name):
    recipe = mmintent.recipes(name)
    (tmp_path / "copy.yaml").write_text(recipe.to_yaml(), encoding="utf-8")
    assert resolve_method(load_recipe("copy.yaml").config) == resolve_method(recipe.config)


def test_a_default_is_written_out_and_equals_the_same_value_typed():
    plain, typed = (load_recipe("text/mintrec", o).to_yaml() for o in ([], ["train.fraction=1"]))
    assert plain == typed and "  fraction: 1.0\n" in plain and "log_with: none\n" in plain


def test_values_take_their_settings_type():
    overrides = ["train.lr=2e-5", "corpus=007", "modalities=Audio, text", "train.fraction=.05"]
    config = load_recipe("sdif-da/mintrec", [*overrides, "train.mixed_precision=no"]).config
    assert (config.train.lr, config.train.fraction, config.corpus) == (2e-5, 0.05, "007")
    assert (config.modalities, config.train.mixed_precision) == (("text", "audio"), False)


def test_length_limits_follow_the_corpus_that_is_used():
    assert load_recipe("text/mintrec").config.text.max_tokens == 30
    assert load_recipe("text/mintrec", ["corpus=own"]).config.text.max_tokens == 128


def test_a_file_states_only_what_differs_from_its_base(tmp_path):
    (tmp_path / "mine.yaml").write_bytes(b"base: sdif-da/mintrec-binary\ntrain:\n  epochs: 3\n")
    config = resolve_method(load_recipe("mine.yaml", {"model": {"deep_heads": 4}}).config)
    assert (config.train.epochs, config.train.lr, config.train.batch_size) == (3, 8e-6, 8)
    assert (config.model["deep_heads"], config.model["deep_layers"]) == (4, 2)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=3", "Unknown setting train.epoch. Did you mean train.epochs?"),
        ("model.deep_layer=2", "Did you mean model.deep_layers?"),
        ("train.lr=fast", "train.lr cannot be 'fast'"),
        ("train.lr=nan", "train.lr cannot be 'nan'"),
        ("train.batch_size=0", "train.batch_size cannot be '0'. Expected int >= 1"),
        ("train.fraction=5", "train.fraction cannot be '5'"),
        ("modalities=text,sound", "Choose from: audio, text, video"),
        ("modalities=audio", "Use modalities=text,audio"),
        ("train.lr", "Write KEY=VALUE"),
        ("method=sdif", "Did you mean sdif-da?"),
    ],
)
def test_a_mistyped_setting_says_how_to_mend_it(override, message):
    with pytest.raises(UserError, match=re.escape(message)):
        resolve_method(load_recipe("sdif-da/mintrec", [override]).config)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("base: text/mintrec\ntrain.lr: 1\ntrain.lr: 2", "line 3.*given twice"),
        ("train:\n\tlr: 1", "line 2.*use spaces"),
        ("base:\xa0text/mintrec\nseeds: 1", "no-break spaces"),
        ("base: r.yaml", "its own base"),
        ("corpus: mintrec", "method"),
        ("", "holds none"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, message):
    (tmp_path / "r.yaml").write_text(content, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        load_recipe("r.yaml")


@pytest.mark.parametrize("name", suite_notes())
def test_the_runs_of_a_suite_all_differ(name):
    configs = [repr(resolve_method(config)) for config in load_suite(name).cells.values()]
    assert len(set(configs)) == len(configs)


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("sdif-da/mintrec-binary", "model.cross_dropout=0.3 assist.dropout=0 assist.clip_value=1"),
        ("tcl-map/mintrec", "train.weight_decay=0.1 train.choose_by=macro_f1"),
        ("tcl-map/meld-da", "train.clip_value=0.4 model.shift_dropout=0.4 train.lr=3e-5"),
        ("misa/mintrec", "model.similarity=adversarial model.norm_between_lstms=true"),
        ("misa/mintrec-binary", "model.summary=ends train.schedule=plateau train.lr=2e-5"),
        ("mult/mintrec-binary", "model.heads=10 model.layers=5 train.schedule=plateau"),
        ("mag-bert/mintrec", "model.beta=0.005 train.choose_by=macro_f1"),
        ("mag-bert/mintrec-binary", "model.beta=0.04 train.lr=1e-5 train.weight_decay=0.1"),
        ("text/mintrec-binary", "train.lr=1e-5 train.choose_by=macro_f1"),
        ("text/mintrec2", "train.epochs=40 train.warmup=0.1 train.choose_by=accuracy"),
        ("mag-bert/own", "model.beta=1"),
        ("misa/own", "model.summary=mean"),
    ],
)
def test_the_papers_corpora_have_their_authors_settings_and_others_hear_the_media(recipe, expected):
    configs = (load_recipe(recipe, overrides).config for overrides in ([], expected.split()))
    assert len(set(map(repr, map(resolve_method, configs)))) == 1
