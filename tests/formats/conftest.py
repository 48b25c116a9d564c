import json

import pytest


@pytest.fixture
def target(tmp_path_factory):
    """Writes dbt's files to a new target folder."""

    def write(*files):
        folder = tmp_path_factory.mktemp("target")
        for each in files:
            kind = each["metadata"]["dbt_schema_version"].split("/")[1].replace("-", "_")
            (folder / f"{kind}.json").write_text(json.dumps(each))
        return folder

    return write
