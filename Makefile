# Every target sets up what it needs, in .venv and .cache.
PYTHON := .venv/bin/python
SCALE ?= 10

.PHONY: setup demo test lint bench

setup: .venv/installed

.venv/installed: pyproject.toml
	test -x $(PYTHON) || $$(command -v python3.11 || command -v python3) -m venv .venv
	$(PYTHON) -m pip install --quiet --editable '.[dev]'
	touch $@

demo: setup
	$(PYTHON) integration_tests/demo.py

test: setup
	$(PYTHON) -m pytest -q -n 2 --dist loadscope

lint: setup
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

bench: setup
	$(PYTHON) -m benchmarks --scale $(SCALE)
