"""dbt's standard adapter tests. The classes keep their own models, which are not dynamic tables."""

from dbt.tests.adapter.basic import (
    test_adapter_methods,
    test_base,
    test_empty,
    test_ephemeral,
    test_generic_tests,
    test_incremental,
    test_singular_tests,
    test_snapshot_timestamp,
    test_validate_connection,
)
from dbt.tests.adapter.unit_testing import test_case_insensitivity


class TestSimpleMaterializations(test_base.BaseSimpleMaterializations):
    pass


class TestAdapterMethods(test_adapter_methods.BaseAdapterMethod):
    pass


class TestEmpty(test_empty.BaseEmpty):
    pass


class TestEphemeral(test_ephemeral.BaseEphemeral):
    pass


class TestGenericTests(test_generic_tests.BaseGenericTests):
    pass


class TestSingularTests(test_singular_tests.BaseSingularTests):
    pass


class TestIncremental(test_incremental.BaseIncremental):
    pass


class TestSnapshotTimestamp(test_snapshot_timestamp.BaseSnapshotTimestamp):
    pass


class TestValidateConnection(test_validate_connection.BaseValidateConnection):
    pass


class TestUnitTests(test_case_insensitivity.BaseUnitTestCaseInsensivity):
    pass
