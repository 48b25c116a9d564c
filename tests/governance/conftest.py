import pytest

from tests.builders import policy_file


@pytest.fixture
def rule(catalog, tmp_path):
    """Adds a policy to the catalog."""

    def add(shapes, name="rule", **options):
        return catalog.add_policy(policy_file(tmp_path, shapes, name), **options)

    return add
