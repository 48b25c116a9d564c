import itertools
import json
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest

from kg import Catalog, ProposedError
from tests.builders import entity, load
from tests.servers import Server

_NUMBERS = itertools.count()


@dataclass
class Company:
    """Teams, domains and tables whose names end in `n`, so that many tests share a server."""

    server: Server
    stack: ExitStack
    n: int = field(default_factory=lambda: next(_NUMBERS))

    def __post_init__(self):
        n = self.n
        self.finance, self.sales, self.payments = f"finance{n}", f"sales{n}", f"payments{n}"
        self.service, self.olga, self.eve = f"wh{n}", f"olga{n}", f"eve{n}"
        self.schema, self.other_schema = f"wh{n}.db.books", f"wh{n}.db.leads"
        self.orders, self.leads = f"{self.schema}.orders", f"{self.other_schema}.leads"
        credential = json.loads((self.server.folder / "server.json").read_text())["token"]
        self.admin = self.stack.enter_context(Catalog.connect(self.server.url, credential))
        load(
            self.admin,
            entity("team", self.payments),
            entity("user", self.olga, teams=[self.payments], email=f"{self.olga}@example.com"),
            entity("user", self.eve),
            entity("domain", self.finance, owners=[self.payments]),
            entity("domain", self.sales),
            entity("databaseSchema", self.schema, domains=[self.finance]),
            entity("databaseSchema", self.other_schema, domains=[self.sales]),
            entity("table", self.orders, description="Old.", columns=[{"name": "id"}]),
            entity("table", self.leads, owners=[self.eve], columns=[{"name": "id"}]),
            {"entityType": "lineage", "fromEntity": self.orders, "toEntity": self.leads},
        )

    def catalog(self, name, role="editor", **more):
        token = self.admin.create_token(name, role, **more).token
        return self.stack.enter_context(Catalog.connect(self.server.url, token))

    def http(self, name, role="editor", **more):
        token = self.admin.create_token(name, role, **more).token
        return self.stack.enter_context(self.server.client(token))

    def audited(self, **wanted):
        """The audit log, oldest first."""
        return [(e.actor, e.action, e.subject) for e in self.admin.audit(**wanted)][::-1]


@pytest.fixture
def c(shared_server):
    with ExitStack() as stack:
        yield Company(shared_server, stack)


@pytest.fixture
def proposed():
    def propose(write, *arguments, **options):
        with pytest.raises(ProposedError) as raised:
            write(*arguments, **options)
        return raised.value.number

    return propose
