# `make test`, `make demo` and `make bench` need only Python 3.11 or later: they install into .venv.
# `make test VENV=path` uses an environment that you already have, and installs nothing.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -q
export PYTHONPATH := src

installed = $(if $(filter file,$(origin VENV)),.venv/has-$(1))
host_has = $(BIN)/python -c "import llvmlite.binding as b; exit(not b.get_host_cpu_features().get('$(1)'))"

.PHONY: test lint test-native test-avx2 test-sse2 demo bench

test: lint test-native
	$(MAKE) -j2 --output-sync test-avx2 test-sse2

lint: $(call installed,dev)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-native: $(call installed,dev)
	$(PYTEST) -n auto --dist worksteal --doctest-modules src tests benchmarks/test_race.py

# The kernels again, compiled for older x86 processors where this one can run that code.
test-avx2: $(call installed,dev)
	if $(call host_has,avx2); then \
	  NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma $(PYTEST) tests/kernels; fi

test-sse2: $(call installed,dev)
	if $(call host_has,sse2); then \
	  NUMBA_CPU_NAME=x86-64 NUMBA_CPU_FEATURES= $(PYTEST) tests/kernels; fi

demo: $(call installed,core)
	$(BIN)/python examples/demo.py

bench: $(call installed,bench)
	$(BIN)/python -m benchmarks $(ARGS)

.venv/has-%: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable ".$(if $(filter-out core,$*),[$*])"
	touch $@

.venv/bin/pip:
	$(PYTHON) -m venv .venv
