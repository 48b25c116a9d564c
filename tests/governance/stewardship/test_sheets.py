"""A spreadsheet is a person's edit, whoever sends it."""

import io

import pytest

from kg import DeniedError


def sheet(c):
    return io.BytesIO(f"name,description\n{c.orders},A\n{c.orders}.id,B\n{c.leads},C\n".encode())


@pytest.mark.parametrize("bot", [False, True])
def test_a_sheet_is_one_proposal(c, proposed, bot):
    c.admin.require_approval(c.finance)
    number = proposed(c.catalog(f"sam{c.n}", bot=bot).ingest, sheet(c))
    assert "description" not in c.admin.get(c.leads)
    c.catalog(c.olga).approve_proposal(number)
    found = [c.admin.get(each)["description"] for each in (c.orders, f"{c.orders}.id", c.leads)]
    assert found == ["A", "B", "C"] and c.admin.get(c.leads)["updatedBy"] == f"sam{c.n}"


def test_a_limit_denies_the_whole_sheet(c):
    eve = c.catalog(c.eve)
    c.admin.set_limit(c.eve, domains=[c.sales])
    with pytest.raises(DeniedError, match="may not write the table"):
        eve.ingest(sheet(c))
    assert "description" not in c.admin.get(c.leads)


def test_an_editor_cannot_join_a_team_that_approves_by_a_sheet(c):
    c.admin.require_approval(c.finance)
    rows = f"name,type,teams\n{c.eve},user,{c.payments}\n"
    with pytest.raises(DeniedError, match="admin"):
        c.catalog(c.eve).ingest(io.BytesIO(rows.encode()))
