import pytest

from kg import Catalog
from kg.model.names import quote
from tests.builders import entity, exported, load


@pytest.mark.parametrize(
    "name", ["no\u00a0break", "a\u200db", "\U000eb832", "urn:li:a,(b", "urn:li:dataPlatform:"]
)
def test_any_name_has_a_urn_that_can_be_read_back(catalog, tmp_path, name):
    holders = {"tag": "Tier.", "chart": "bi.", "topic": "kafka.", "team": ""}
    load(catalog, [entity(kind, above + quote(name)) for kind, above in holders.items()])
    (file := tmp_path / "datahub.json").write_bytes(exported(catalog, "datahub"))
    with Catalog.open(None) as other:
        load(other, file)
        assert other.search("type:(chart OR topic OR team)").total == 3
