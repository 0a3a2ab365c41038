"""The manual's commands and links, held against the product."""

import re
import shlex
from pathlib import Path

import pytest

from mmintent.cli import main
from mmintent.recipe_files import load_recipe, load_suite

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def shown_commands():
    for page in PAGES:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
            for line in re.findall(r"\bmmintent ([^>\n]*)", block.replace("\\\n", " ")):
                yield pytest.param(shlex.split(line, comments=True), id=f"{page.stem}: {line[:40]}")


@pytest.mark.parametrize("words", list(shown_commands()))
def test_a_shown_command_has_real_options_recipes_and_settings(words):
    name, *arguments = words
    given = main.commands[name].make_context(name, arguments).params
    if name == "train":
        assert load_recipe(given["recipe"], given["overrides"]).config.corpus
    elif name == "suite":
        assert load_suite(given["name"], given["overrides"]).cells


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
