# Every target sets up what it needs, in .venv and .cache.
PYTHON := .venv/bin/python
SCALE ?= 10
TRINO_TESTS ?= all
unexport TRINO_TESTS
export PYTHONPATH := adapter

.PHONY: setup demo test lint fuzz bench demo-lake bench-sources demo-trino test-trino bench-trino

setup: .venv/installed

.venv/installed: pyproject.toml
	test -x $(PYTHON) || $$(command -v python3.11 || command -v python3) -m venv .venv
	$(PYTHON) -m pip install --quiet --editable '.[dev,trino]'
	touch $@

demo: setup
	$(PYTHON) integration_tests/demo.py

test: setup
	$(PYTHON) -m pytest -q -n 2 --dist loadscope

lint: setup
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

fuzz: setup
	PYTHONPATH=adapter/tests $(PYTHON) -m sql.test_random --queries 20000

bench: setup
	$(PYTHON) -m benchmarks --scale $(SCALE)

demo-lake: setup
	$(PYTHON) integration_tests/lake/demo.py

bench-sources: setup
	$(PYTHON) -m benchmarks.sources

# These install Trino from conda-forge, with micromamba, mamba or conda, unless TRINO_HOME names an installation.
demo-trino: setup
	$(PYTHON) -m benchmarks.trino.demo

test-trino: setup
	TRINO_TESTS=$(TRINO_TESTS) $(PYTHON) -m pytest -q integration_tests/trino

bench-trino: setup
	$(PYTHON) -m benchmarks.trino
