# Every target sets up what it needs in .venv, from only Python 3.11 or newer.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.core-installed
	$(BIN)/mtsindex demo

# MTSINDEX_DATA names the folder of real data sets; without it, the tests that need it are listed
# as skipped. ARGS goes to pytest: make test ARGS="-m exactness".
# Each core runs one process, so BLAS threads would only compete with them.
test: export OPENBLAS_NUM_THREADS := 1
test: $(VENV)/.dev-installed
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.core-installed

-include benchmarks/bench.mk tests/platforms/platforms.mk
