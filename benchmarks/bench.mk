# `make bench` prints its tables and saves them under build/bench-results/, from where
# `make bench-docs` writes them into the performance page. ARGS goes to pytest:
#   make bench ARGS="-m speed -k 'eros and signs'"
#   make bench ARGS="-m 'not million and not day'"
# The markers are listed in benchmarks/pytest.ini. Without MTSINDEX_DATA, only the generated
# workloads run.
PYTHON ?= python3
BENCH_VENV := .venv-bench

.PHONY: bench bench-docs

bench: $(BENCH_VENV)/.installed .venv-wildboar/.installed
	$(BENCH_VENV)/bin/pytest benchmarks $(ARGS)

bench-docs: $(BENCH_VENV)/.installed
	$(BENCH_VENV)/bin/python -m benchmarks.publish

$(BENCH_VENV)/bin/pip:
	$(PYTHON) -m venv $(BENCH_VENV)

$(BENCH_VENV)/.installed: benchmarks/requirements.txt pyproject.toml | $(BENCH_VENV)/bin/pip
	$(BENCH_VENV)/bin/pip install --quiet --requirement benchmarks/requirements.txt --editable ".[io,formats,plot,dask,sklearn,web]"
	CMAKE_BUILD_PARALLEL_LEVEL=1 nice $(BENCH_VENV)/bin/pip install --quiet daisy-exact-search \
		|| echo "daisy-exact-search did not build, so MESSI will not be among the peers"
	FORCE_NO_CUDA=1 CMAKE_BUILD_PARALLEL_LEVEL=1 nice $(BENCH_VENV)/bin/pip install --quiet pyscamp \
		|| echo "pyscamp did not build (it needs cmake and Eigen), so the SCAMP rows will be skipped"
	touch $@

# wildboar needs an older scikit-learn than the other peers allow.
.venv-wildboar/.installed: benchmarks/peers/wildboar-requirements.txt
	$(PYTHON) -m venv .venv-wildboar
	.venv-wildboar/bin/pip install --quiet --requirement $<
	touch $@
