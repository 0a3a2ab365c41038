PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
GPU_PYTHON := $(if $(wildcard $(READY)),$(BIN)/python,$(PYTHON))
DEMO := $(or $(MMINTENT_HOME),workspace)/demo
DEMO_METHODS := text sdif-da duodn
MMINTENT := MMINTENT_HOME="$(DEMO)" $(BIN)/mmintent

.PHONY: setup demo test bench gpu-check

setup: $(READY)

$(READY): pyproject.toml constraints.txt scripts/install-torch.sh
	$(PYTHON) -m venv $(VENV)
	sh scripts/install-torch.sh $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(MMINTENT) prepare sample
	$(MMINTENT) augment --intents sample --n 20 --local --model HuggingFaceTB/SmolLM2-360M-Instruct
	$(MMINTENT) extract sample --audio openai/whisper-tiny --fps 1 --detector none
	for method in $(DEMO_METHODS); do \
		$(MMINTENT) train $$method/sample --seeds 0,1,2 --out "$(DEMO)/$$method" || exit; \
	done
	$(MMINTENT) predict "$(DEMO)/sdif-da" mmintent/data/sample/clips/s180.webm
	$(MMINTENT) report $(DEMO_METHODS:%="$(DEMO)/%") --out "$(DEMO)/report.html"

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

bench: $(READY)
	for name in training latency extraction corpora cleaning generation local_generation busy_cpu few_shot \
		review shipping prediction_tables video adapters; do \
		$(BIN)/python -m benchmarks.$$name || exit; \
	done

# Installs and downloads nothing, so it runs on an offline host with that host's own Python.
gpu-check:
	$(GPU_PYTHON) -m benchmarks.gpu_user_path
	$(GPU_PYTHON) -m benchmarks.gpu_user_path fp16
	$(GPU_PYTHON) -m benchmarks.gpu_check
	$(GPU_PYTHON) -m benchmarks.training
