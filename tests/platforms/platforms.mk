# Tests for Windows and for ARM, run from Debian on x86-64. Each target needs micromamba, installs
# the Debian packages that it lacks, and keeps its Python and compiled kernels in PLATFORMS_DIR.
# ARGS replaces the list of tests: make test-windows ARGS="tests/io -x".
PLATFORMS_DIR ?= build/platforms
WINDOWS := $(abspath $(PLATFORMS_DIR))/windows
ARM := $(abspath $(PLATFORMS_DIR))/arm
# Later ones call Windows functions that Wine 8 lacks.
FOREIGN_VERSION := 3.11

debian = dpkg -s $(1) >/dev/null 2>&1 \
	|| (apt-get update -qq && apt-get install -y -qq --no-install-recommends $(1))
foreign_python = micromamba create --quiet --yes --override-channels --channel conda-forge \
	--platform $(1) --prefix $(2) --no-pyc python=$(FOREIGN_VERSION)
foreign_wheels = $(PYTHON) -m pip install --quiet --upgrade --no-compile --only-binary :all: \
	--python-version $(FOREIGN_VERSION)

.PHONY: test-windows test-arm

test-windows test-arm: export OPENBLAS_NUM_THREADS := 1
# Emulated, each new process would spend seconds on compiling Python's modules.
test-windows test-arm: export PYTHONDONTWRITEBYTECODE :=

# Wine's own C runtime lacks functions that NumPy calls, so Microsoft's is used, from conda-forge.
WINE := env WINEPREFIX="$(WINDOWS)/wine" WINEDEBUG=-all \
	WINEDLLOVERRIDES="mscoree=;mshtml=;winedbg.exe=;ucrtbase=n,b" \
	WINEPATH="Z:$(WINDOWS)/python;Z:$(WINDOWS)/python/Library/bin"

# kernel_tests.txt picks a comparison with brute force for each family of kernels.
WINDOWS_TESTS := tests/platforms tests/storage tests/cli @tests/platforms/kernel_tests.txt

# Python does not start under Wine if a standard stream is a file, so all three are pipes.
test-windows: SHELL := bash
test-windows: $(WINDOWS)/.installed
	set -o pipefail; true | $(WINE) \
		NUMBA_CACHE_DIR="Z:$(WINDOWS)/kernels" PYTHONPATH="Z:$(CURDIR);Z:$(CURDIR)/storage" \
		PYTHONPYCACHEPREFIX="Z:$(WINDOWS)/bytecode" wine "$(WINDOWS)/python/python.exe" -m pytest \
		$(or $(ARGS),$(WINDOWS_TESTS)) 2>&1 | cat

$(WINDOWS)/.python:
	$(call debian,wine wine64)
	$(call foreign_python,win-64,"$(WINDOWS)/python")
	$(WINE) wine winecfg -v win10
	touch $@

# pip reads requirements as for this system, so it would miss colorama and tzdata.
$(WINDOWS)/.installed: pyproject.toml $(WINDOWS)/.python
	$(foreign_wheels) --platform win_amd64 --target "$(WINDOWS)/python/Lib/site-packages" \
		".[plot,segment,sklearn,web]" colorama pytest tzdata
	touch $@

ARM_TESTS := tests/platforms/test_main_kernels.py \
	tests/measures/test_embedding.py::test_a_file_of_version_1_gives_the_same_distances

# OpenBLAS's settings for this processor would be wrong for the emulated one.
test-arm: $(ARM)/.installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE \
		NUMBA_CACHE_DIR="$(ARM)/kernels" PYTHONPATH="$(CURDIR):$(CURDIR)/storage" \
		qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu "$(ARM)/python/bin/python" -m pytest \
		$(or $(ARGS),$(ARM_TESTS))

$(ARM)/.python:
	$(call debian,qemu-user libc6-arm64-cross libstdc++6-arm64-cross)
	$(call foreign_python,linux-aarch64,"$(ARM)/python")
	touch $@

$(ARM)/.installed: pyproject.toml $(ARM)/.python
	$(foreign_wheels) --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
		--target "$(ARM)/python/lib/python$(FOREIGN_VERSION)/site-packages" . pytest
	touch $@
