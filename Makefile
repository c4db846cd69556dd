# Every target sets up what it needs in .venv, from only Python 3.11 or newer.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Each core runs one process, so BLAS threads would only compete with them.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

.PHONY: demo test signatures lint

demo: $(VENV)/.core-installed
	$(BIN)/mtsindex demo

# MTSINDEX_DATA names the folder of real data sets; without it, the tests that need it are listed
# as skipped. ARGS goes to pytest: make test ARGS="-m exactness".
# Everything is compiled first, and a test that would compile more fails.
test: $(VENV)/.dev-installed
	$(BIN)/mtsindex warm
	MTSINDEX_NO_COMPILE=1 $(PYTEST) $(ARGS)

# Lists what `warm` compiles, from the kernels that the tests call.
signatures: export NUMBA_CACHE_DIR := $(CURDIR)/build/signatures
signatures: $(VENV)/.dev-installed
	rm -rf "$(NUMBA_CACHE_DIR)"
	: > mtsindex/runtime/signatures.jsonl
	-$(PYTEST) --ignore tests/runtime
	$(BIN)/python -m tests.runtime.list_signatures "$(NUMBA_CACHE_DIR)"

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
