"""dbt's standard tests of `table` models, with each of those made a dynamic table."""

import re
from pathlib import Path

import pytest
from dbt.tests.adapter.concurrency import test_concurrency
from dbt.tests.adapter.empty import test_empty
from dbt.tests.adapter.persist_docs import test_persist_docs
from dbt.tests.fixtures.project import write_project_files

AS_TABLE = re.compile(r"""materialized\s*=\s*['"]table['"]""")


class OnDynamicTables:
    @pytest.fixture(scope="class")
    def project_files(self, project_root, models, macros, seeds, properties):
        for folder, files in {"models": models | properties, "macros": macros, "seeds": seeds}.items():
            write_project_files(project_root, folder, files)
        tables = [file for file in Path(project_root).rglob("*.sql") if AS_TABLE.search(file.read_text())]
        assert tables
        for file in tables:
            file.write_text(AS_TABLE.sub("materialized='dynamic_table'", file.read_text()))


class TestConcurrency(OnDynamicTables, test_concurrency.TestConcurenncy):
    pass


class TestPersistDocs(OnDynamicTables, test_persist_docs.BasePersistDocs):
    pass


class TestEmpty(test_empty.BaseTestEmpty):
    @pytest.fixture(scope="class")
    def project_config_update(self):
        return {"models": {"+materialized": "dynamic_table"}}
