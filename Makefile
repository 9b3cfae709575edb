# Every target sets up what it needs, in .venv and .cache.
PYTHON := .venv/bin/python
SCALE ?= 10
TRINO_TESTS ?= all
# Tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE TRINO_TESTS
export PYTHONPATH := $(CURDIR):$(CURDIR)/adapter

.PHONY: setup demo demo-live test test-fast test-paimon test-superset lint fuzz fuzz-history fuzz-protocol fuzz-rewrite
.PHONY: bench bench-small bench-serve bench-sources bench-postgres bench-runner demo-lake demo-trino test-trino bench-trino

setup: .venv/installed

.venv/installed: pyproject.toml
	test -x $(PYTHON) || $$(command -v python3.11 || command -v python3) -m venv .venv
	$(PYTHON) -m pip install --quiet --editable '.[dev,trino]'
	touch $@

demo: setup
	$(PYTHON) -m integration_tests.demo

demo-live: setup
	$(PYTHON) -m integration_tests.demo_live

test: setup
	$(PYTHON) -m pytest -q -n 2 --dist loadscope

# About a minute on two cores: the cheap files whole, and a sample of the costly ones.
FAST := $(addprefix adapter/tests/, \
	cli core/test_codec.py core/test_condition.py core/test_config.py core/test_decide.py core/test_definitions.py \
	released/test_released_database.py::test_every_table_is_found_as_the_release_left_it \
	released/test_released_database.py::test_unread_changes_are_merged_and_so_are_later_ones \
	runner/test_schedule.py served/test_logged_writes.py::test_a_write_is_merged_without_a_scan \
	speed/test_cost.py web/test_server.py \
	$(foreach kind,Table Binlog AppendOnly Files Delta,sources/test_every_source.py::test_changes[$(kind)]) \
	sql/test_analyze.py sql/test_clock.py sql/test_explain.py sql/test_plans.py sql/test_random.py::test_random_queries[1] \
	storage/test_frozen.py storage/test_state_ttl.py \
	storage/test_cold.py::test_old_partitions_move_and_still_take_changes) \
	integration_tests/test_lifecycle.py::test_an_unchanged_model_is_refreshed_and_its_tests_see_the_new_rows

test-fast: setup
	@$(PYTHON) -m pytest -q -n 2 --dist loadscope $(FAST)

# pypaimon pins an old pyarrow, so it gets an environment of its own.
test-paimon: setup
	test -x .venv-paimon/bin/python || $(PYTHON) -m venv .venv-paimon
	.venv-paimon/bin/python -m pip install --quiet --editable '.[paimon]' pytest 'moto[s3]' flask flask-cors
	.venv-paimon/bin/python -m pytest -q adapter/tests/sources -k paimon

# So does Superset. The chart's screenshot goes to .cache/superset.png.
test-superset: setup
	test -x .venv-superset/bin/python || $(PYTHON) -m venv .venv-superset
	.venv-superset/bin/python -m pip install --quiet --requirement integration_tests/superset/requirements.txt
	SUPERSET=$(CURDIR)/.venv-superset/bin/superset $(PYTHON) -m pytest -q integration_tests/superset

lint: setup
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	.venv/bin/lint-imports --no-cache

fuzz-history: setup
	PYTHONPATH=$(PYTHONPATH):adapter/tests $(PYTHON) -m storage.test_history_at_random --operations 20000

fuzz-protocol: setup
	FUZZ_SEEDS=200 $(PYTHON) -m pytest -q adapter/tests/server/test_fuzz.py

fuzz-rewrite: setup
	REWRITE_QUERIES=5000 $(PYTHON) -m pytest -qs adapter/tests/query_rewrite/test_random.py

fuzz: setup
	PYTHONPATH=$(PYTHONPATH):adapter/tests $(PYTHON) -m sql.test_random --queries 20000

# PG_IVM is the address of a PostgreSQL that has the pg_ivm extension. Without it, that comparison is skipped.
bench: setup
	$(PYTHON) -m benchmarks --scale $(SCALE)
	$(PYTHON) -m benchmarks.pg_ivm

bench-small: setup
	$(PYTHON) -m benchmarks.small

demo-lake: setup
	$(PYTHON) -m integration_tests.lake.demo

bench-serve: setup
	$(PYTHON) -m benchmarks.serve --scale $(SCALE)

bench-sources: setup
	$(PYTHON) -m benchmarks.sources

bench-postgres: setup
	$(PYTHON) -m benchmarks.sources.postgres

bench-runner: setup
	$(PYTHON) -m benchmarks.runner lag
	$(PYTHON) -m benchmarks.runner lag --served --refresh-mode incremental --idle-seconds 0
	$(PYTHON) -m benchmarks.runner endurance --rows 5000

# These install Trino from conda-forge, with micromamba, mamba or conda, unless TRINO_HOME names an installation.
demo-trino: setup
	$(PYTHON) -m integration_tests.trino.demo

test-trino: setup
	TRINO_TESTS=$(TRINO_TESTS) $(PYTHON) -m pytest -q integration_tests/trino

bench-trino: setup
	$(PYTHON) -m benchmarks.trino
