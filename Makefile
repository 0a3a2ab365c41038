PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
DEMO := $(or $(MMINTENT_HOME),workspace)/demo
MMINTENT := MMINTENT_HOME="$(DEMO)" $(BIN)/mmintent

.PHONY: setup demo test bench

setup: $(READY)

$(READY): pyproject.toml scripts/install-torch.sh
	$(PYTHON) -m venv $(VENV)
	sh scripts/install-torch.sh $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: $(READY)
	$(MMINTENT) prepare sample
	$(MMINTENT) augment --intents sample --n 20 --local
	$(MMINTENT) train sdif-da/sample --out "$(DEMO)/sdif-da"
	$(MMINTENT) predict "$(DEMO)/sdif-da" --text "Could you help me with the dishes?"

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

bench: $(READY)
	$(BIN)/python -m benchmarks.corpora
	$(BIN)/python -m benchmarks.cleaning
	$(BIN)/python -m benchmarks.generation
