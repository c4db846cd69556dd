# `make bench` prints its tables and saves them under build/bench-results/, from where
# `make bench-docs` writes them into the performance page. ARGS goes to pytest:
#   make bench ARGS="-m speed -k 'eros and signs'"
#   make bench ARGS="-m 'not million and not day'"
# The markers are listed in benchmarks/pytest.ini. Without MTSINDEX_DATA, only the generated
# workloads run.
PYTHON ?= python3
BENCH_VENV := .venv-bench

.PHONY: bench bench-avx2 bench-docs

bench: $(BENCH_VENV)/.installed .venv-wildboar/.installed
	$(BENCH_VENV)/bin/pytest benchmarks $(ARGS)

# The main rows, with Numba held to the instructions of an x86 processor that has no AVX-512.
bench-avx2: export NUMBA_CPU_NAME := haswell
bench-avx2: export NUMBA_CPU_FEATURES := +64bit,+avx,+avx2,+bmi,+bmi2,+cmov,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+xsave
bench-avx2: export PYTEST_ADDOPTS := --table avx2
bench-avx2: ARGS := -k "bench_speed and not bench_add"
bench-avx2: bench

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
