import inspect
import os
import subprocess
import sys
import typing
import zipfile
from pathlib import Path

import click
import pytest

import mmintent
from mmintent.cli import main

ROOT = Path(__file__).parents[1]
MAIN_JOB = """
import sys, mmintent
mmintent.prepare("sample")
mmintent.augment("sample", 5)
settings = {"modalities": "text", "text.encoder": sys.argv[1], "train.epochs": 1}
run = mmintent.train("sdif-da/sample", settings)
mmintent.report(run, "report.html")
print(mmintent.__file__)
print(mmintent.predict(run, text="hello")[0].label)
print(mmintent.load("sample")["test"][0]["video"])
"""


def test_help_imports_nothing_heavy():
    program = (
        "import sys; from mmintent.cli import main; main(['--help'], standalone_mode=False);"
        "sys.exit(bool({'torch', 'datasets', 'openai', 'numpy'} & sys.modules.keys()))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert b"prepare" in result.stdout


@pytest.mark.parametrize("name", main.commands)
def test_each_command_is_a_function_with_the_same_defaults(name):
    parameters = inspect.signature(getattr(mmintent, name)).parameters
    for option in main.commands[name].params:
        if isinstance(option, click.Option) and isinstance(option.default, str | int | float):
            assert option.name == "as_json" or parameters[option.name].default == option.default


@pytest.mark.parametrize("name", mmintent.__all__)
def test_help_explains_every_parameter_and_the_result(name):
    public = getattr(mmintent, name)
    assert public.__doc__ and not public.__doc__.startswith(f"{name}(")
    methods = [public.__init__, public.__call__] if name == "Predictor" else []
    for function in [public] if inspect.isfunction(public) else methods:
        signature, text = inspect.signature(function), inspect.getdoc(function)
        assert all(f"\n    {key}: " in text for key in signature.parameters if key != "self")
        assert ("Returns:" in text) == (signature.return_annotation is not None)
        for kind in typing.get_args(signature.return_annotation) or [signature.return_annotation]:
            if getattr(kind, "__module__", "").startswith("mmintent"):
                assert getattr(mmintent, kind.__name__) is kind


def test_a_wheel_built_from_the_sdist_does_the_main_job(tmp_path, server, encoder):
    def build(target, folder):
        command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", tmp_path]
        subprocess.run(command, cwd=folder, check=True)

    build("sdist", ROOT)
    subprocess.run(["tar", "xf", next(tmp_path.glob("*.tar.gz"))], cwd=tmp_path, check=True)
    build("wheel", tmp_path / f"mmintent-{mmintent.__version__}")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("installed")
        packed = set(wheel.namelist())
    data = [path for folder in ("prompts", "recipes") for path in (ROOT / folder).rglob("*.yaml")]
    expected = {f"mmintent/data/{path.relative_to(ROOT).as_posix()}" for path in data}
    assert expected | {"mmintent/data/sample/utterances.tsv", "mmintent/data/sources.tsv"} <= packed

    command = [sys.executable, "-c", MAIN_JOB, encoder]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True, text=True)
    place, label, clip = done.stdout.splitlines()
    assert Path(place).is_relative_to(tmp_path) and Path(clip).is_relative_to(tmp_path)
    assert label in mmintent.load("sample")["train"].features["label"].names
    assert "sdif-da" in Path("report.html").read_text(encoding="utf-8")
