"""An address gives its user's rights to whoever has it, and to no one else."""

import pytest

from kg import DeniedError
from tests.builders import entity, load
from tests.write.test_users import dbt


@pytest.fixture
def address(c):
    return f"cfo{c.n}@example.com"


def guard(c, owner):
    c.admin.edit(f"domain:{c.finance}", owners=[owner])
    c.admin.require_approval(f"domain:{c.finance}")


def test_name_that_a_tool_gave_an_address_has_none_of_its_rights(c, address, proposed):
    load(c.admin, dbt({"name": f"mal{c.n}", "email": address}, name=f"p{c.n}"), service=c.service)
    guard(c, address)
    mal = c.catalog(f"mal{c.n}")
    proposed(mal.edit, c.orders, description="Not an owner's.")
    c.catalog(address.upper()).edit(c.orders, description="An owner's.")
    load(c.admin, entity("user", f"cfo{c.n}", email=address))
    proposed(mal.edit, c.orders, description="Nor after the two are joined.")
    c.catalog(f"cfo{c.n}").edit(c.orders, description="By her user's name.")


def test_record_with_the_users_name_but_not_the_address_has_none_of_its_rights(
    c, address, proposed
):
    load(c.admin, dbt({"name": f"mal{c.n}", "email": address}, name=f"p{c.n}"), service=c.service)
    guard(c, address)
    load(c.admin, entity("user", f"mal{c.n}"))
    proposed(c.catalog(f"mal{c.n}").edit, c.orders, description="Not an owner's.")
    c.catalog(address).edit(c.orders, description="An owner's.")


def test_editor_cannot_claim_an_address(c, address):
    load(c.admin, dbt(address, name=f"p{c.n}"), service=c.service)
    guard(c, address)
    eve, signed_on = c.catalog(c.eve), c.catalog(f"eve{c.n}@example.com")
    for who, user in (
        (eve, entity("user", c.eve, email=address)),
        (eve, entity("user", f"friend{c.n}", email=address.upper())),
        (eve, entity("user", c.eve, email=f"next.{address}")),
        (
            signed_on,
            {"entityType": "user", "name": f"next.{address}", "email": f"{c.eve}@example.com"},
        ),
    ):
        with pytest.raises(DeniedError, match="only an admin"):
            who.ingest(user)


def test_bot_may_name_an_owner_of_the_domain_in_any_way(c, address):
    load(c.admin, entity("databaseService", c.service, domains=[c.finance]))
    load(c.admin, {"entityType": "user", "name": address, "placeholder": True})
    guard(c, address)
    owners = (address.upper(), {"name": "Carla", "email": address}, f"{c.olga}@EXAMPLE.com")
    load(c.catalog(f"bot{c.n}", bot=True), dbt(*owners, name=f"p{c.n}"), service=c.service)
    assert [each["name"] for each in c.admin.get(f"p{c.n}2")["owners"]] == [c.olga]


def test_openmetadatas_user_takes_over_the_placeholder(c, address):
    load(c.admin, dbt(address, name=f"p{c.n}"), service=c.service)
    http = c.http(f"admin{c.n}", "admin")
    http.ok("PUT", "/api/v1/users", {"name": f"cfo{c.n}", "email": address}, status=201)
    assert [each["name"] for each in c.admin.get(f"p{c.n}0")["owners"]] == [f"cfo{c.n}"]
    http.ok("PUT", "/api/v1/users", {"name": f"again{c.n}", "email": address}, status=400)
    patch = [{"op": "add", "path": "/email", "value": address}]
    http.ok("PATCH", f"/api/v1/users/name/{c.eve}", patch, status=400)
