"""Makes the checked-in stores of today's format. Run: python -m tests.stores.recording

Once a format has been released, its files are never made again.
"""

import contextlib
import getpass
import gzip
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from kg import Catalog, ProposedError
from kg.ledger.crawls import Crawls
from kg.ledger.ledger import Ledger
from kg.ledger.migrations import FORMAT_VERSION
from kg.ledger.subscribers import Outboxes
from kg.model.crawls import CrawlSettings
from kg.model.times import iso
from tests.builders import (
    EVERYTHING,
    FIXTURES,
    REPORTING,
    ROOT,
    SHOP,
    described,
    edge,
    entity,
    event,
    exported,
    load,
    table,
    urn,
)
from tests.databases import Postgres, programs
from tests.ledgers import KEY
from tests.servers import Server
from tests.stores import proposing
from tests.usage.logs import count, covering, use

STORES = Path(__file__).parent
TODAYS = STORES / f"format-{FORMAT_VERSION}"
ERASED = "payroll_of_1999"
_LONG = "36500d"
_ORDERS = "wh.db.public.orders"
_RENAMED = "warehouse.shop.marts.daily_revenue"


def answers(catalog, moment):
    """What the catalog answers about all its content, as JSON. None of it depends on the time."""
    refs = (_ORDERS, _RENAMED, "wh.db.public.twin", "kafka.counts")
    retention = catalog.retention().as_json()
    triples = sorted(exported(catalog).splitlines())
    found = {
        "triples": [len(triples), hashlib.sha256(b"".join(triples)).hexdigest()],
        "entities": [catalog.get(ref, secrets=True) for ref in (*refs, "databaseService:wh")],
        "deleted": catalog.get("wh.db.public.dropped", deleted=True),
        "histories": [catalog.history(ref) for ref in refs],
        "past": catalog.get(_RENAMED, as_of=moment),
        "events": catalog.events(retention["earliestCursor"], limit=1000),
        "impact": catalog.impact("fact_orders"),
        "search": sorted(hit.full_name for hit in catalog.search("costCentre:CC-42").hits),
        "tests": catalog.tests(_ORDERS, results=5),
        "aliases": catalog.aliases(),
        "sources": catalog.sources(),
        "models": catalog.models(history=True),
        "policies": catalog.policies(history=True),
        "tokens": catalog.tokens(),
        "webhooks": catalog.webhooks(),
        "approvals": catalog.approvals(),
        "limits": catalog.limits(),
        "proposals": [catalog.proposal(each.number) for each in catalog.proposals(None)],
        "retention": retention,
        "audit": [each for each in catalog.audit() if not each.action.startswith("backup.")],
    }
    return json.loads(json.dumps(_plain(found)))


def _plain(value):
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_plain, value)]
    return value.as_json() if hasattr(value, "as_json") else value


def _fill_with_metadata(catalog):
    load(catalog, _near(SHOP), source="shop")
    catalog.edit("fact_orders", description="Its first version expires.")
    catalog.set_retention("versions", "1s")
    time.sleep(1.1)
    catalog.apply_retention()
    for kind in ("versions", "audit", "results"):
        catalog.set_retention(kind, _LONG)
    # The model gives `costCentre` and `report` other meanings.
    everything = EVERYTHING.read_bytes().replace(b"costCentre", b"floor")
    load(catalog, io.BytesIO(everything.replace(b"entityType: report,", b"entityType: chart,")))
    count(catalog, covering(days=2), use(_ORDERS, "id"))
    catalog.add_model(_near(REPORTING / "reporting"))
    catalog.add_policy(_near(REPORTING / "costed-reports.ttl"), mode="warn")
    catalog.add_policy(_near(REPORTING / "costed-reports.ttl"))
    load(catalog, _near(REPORTING / "metadata.yaml"), source="finance")
    load(catalog, _near(FIXTURES / "dbt"), service="lake")
    load(catalog, table("licensed", rdfTriples=["<> dct:license <https://shop.example/terms>"]))
    load(catalog, table("twin", "id"), table("dropped"), table(ERASED, "id"), source="extra")
    load(catalog, edge(ERASED, "customers", {"id": ["id"]}), source="extra")
    load(catalog, _pointing_at(ERASED), source="extra")
    load(catalog, _pointing_at("twin"), source="extra")
    catalog.ingest(table("refused", owners=["nobody"]), source="faulty")


def _pointing_at(name):
    key = {"constraintType": "FOREIGN_KEY", "columns": ["id"]}
    key["referredColumns"] = [f"wh.db.public.{name}.id"]
    return table("pointer", "id", tableConstraints=[key])


def _change(catalog):
    catalog.edit("daily_revenue", description='By a person: 订单 "quoted"\n', tags=["Tier.Tier2"])
    catalog.rename("daily_revenue", "revenue_by_day")
    catalog.merge("wh.db.public.twin", "wh.db.public.customers")
    catalog.delete("wh.db.public.dropped")
    catalog.delete(ERASED, hard=True)


def _fill_by_other_protocols(http):
    def register(subject, schema, **more):
        body = {"schema": json.dumps(schema), **more}
        return http.ok("POST", f"/registry/subjects/{subject}/versions", body)["id"]

    money = {"type": "record", "name": "Money", "fields": [{"name": "cents", "type": "long"}]}
    count = {"type": "record", "name": "Count", "fields": [{"name": "sum", "type": "Money"}]}
    references = [{"name": "Money", "subject": "money", "version": 1}]
    http.ok("PUT", "/registry/config/money", {"compatibility": "FULL"})
    ids = [register("money", money), register("counts-value", count, references=references)]
    register("gone", "string")
    http.ok("DELETE", "/registry/subjects/gone")
    http.ok("DELETE", "/registry/subjects/gone", permanent="true")
    http.post("/api/v1/lineage", json=event("copy", ["raw"], ["clean"])).raise_for_status()
    for stamp, status in ((1_700_000_000_000, "Failed"), (1_700_000_100_000, "Success")):
        path = f"/api/v1/dataQuality/testCases/testCaseResults/{_ORDERS}.id.has_id"
        http.ok("POST", path, {"timestamp": stamp, "testCaseStatus": status})
    return {str(each): http.ok("GET", f"/registry/schemas/ids/{each}") for each in ids}


def _govern(catalog, url):
    tokens = {role: catalog.create_token(role, role).token for role in ("admin", "editor")}
    catalog.create_token("nightly", "editor", bot=True, expires_in=99 * 365 * 86_400)
    tokens["revoked"] = catalog.create_token("former", "admin").token
    catalog.revoke_token("former")
    catalog.require_approval("domain:Retail")
    catalog.set_limit("nightly", services=["databaseService:wh"])
    with Catalog.connect(url, tokens["editor"]) as editor:
        for text in ("Rejected.", "Proposed."):
            with contextlib.suppress(ProposedError):
                editor.edit(_ORDERS, description=text)
    catalog.reject_proposal(1, comment="No.")
    return tokens


def _near(path):
    return path.relative_to(ROOT)


def _record(folder, target):
    with Catalog.open(folder) as catalog:
        _fill_with_metadata(catalog)
        load(catalog, entity("topic", "kafka.counts"))
        load(catalog, described(urn("told")), source="datahub")
        time.sleep(1.1)
        moment = iso(time.time_ns() // 1_000_000)
        time.sleep(0.01)
        _change(catalog)
    with Server(folder) as server, Catalog.open(folder) as catalog:
        schemas = _fill_by_other_protocols(server.http)
        tokens = _govern(catalog, server.url)
    with contextlib.closing(Ledger(folder / "ledger.sqlite")) as ledger:
        Outboxes(ledger.database).attend("catalog-events")
        # It allows no private address, so a server on this store refuses to run it.
        crawl, url = "crawl:postgres://127.0.0.1:5432/shop", "postgresql://a:b@127.0.0.1/shop"
        with ledger.transaction():
            settings = CrawlSettings(crawl, crawl, 3600, exclude=("scratch",))
            Crawls(ledger.database).save(settings, ledger.encryption.encrypted(url))
    with Catalog.open(folder) as catalog:
        # Last, so that no server ever sends it anything.
        catalog.add_webhook("tables", "http://127.0.0.1/hook", types="table", allow="127.0.0.1/32")
        catalog.follow(_ORDERS, upstream=True)
        catalog.mark_read()
        mail = "mailto://news@shop.example?smtp=127.0.0.1"
        catalog.add_channel("mail", "nightly", mail, allow="127.0.0.1/32")
        load(catalog, table("latest"), source="latest")
        catalog.backup(target / "catalog.backup")
        assert catalog.rebuild().consistent
        recorded = {"moment": moment, "tokens": tokens, "schemas": schemas}
        recorded["answers"] = answers(catalog, moment)
    shutil.copy(folder / "ledger.sqlite", target)
    (target / "answers.json").write_text(json.dumps(recorded, indent=1) + "\n")


def postgres_dump_of(store):
    return STORES / "postgres" / f"{store.name}.sql.gz"


def proposals_of(store):
    return STORES / "proposals" / f"{store.name}.backup"


def _record_on_postgres(folder, backup, target):
    """The same catalog, with a commit more, as pg_dump writes it."""
    with Postgres() as postgres:
        Catalog.restore(backup, folder, ledger=(url := postgres.database()))
        with Catalog.open(folder, ledger=url) as catalog:
            catalog.backup(folder / "unused.backup")
        command = [programs() / "pg_dump", "--inserts", "--no-owner", url]
        # Its lines that start with a backslash are for psql alone.
        sql = re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", subprocess.check_output(command))
    target.write_bytes(gzip.compress(sql, mtime=0))


def content_of(file):
    content = file.read_bytes()
    return gzip.decompress(content) if file.suffix in (".backup", ".gz") else content


def main():
    os.chdir(ROOT)
    for name in [name for name in os.environ if name.startswith("CATAGRAPH_")]:
        del os.environ[name]
    os.environ["CATAGRAPH_KEY"] = KEY
    user, os.environ["LOGNAME"] = getpass.getuser(), "keeper"
    with tempfile.TemporaryDirectory() as scratch:
        (target := Path(scratch, "recorded")).mkdir()
        _record(Path(scratch, "data"), target)
        dump, proposals = Path(scratch, "dump.gz"), Path(scratch, "proposals.backup")
        _record_on_postgres(Path(scratch, "node"), target / "catalog.backup", dump)
        proposing.record(Path(scratch, "proposing"), proposals)
        for file in (*target.iterdir(), dump, proposals):
            for private in (str(ROOT), scratch, str(Path.home()), f'"{user}",', ERASED):
                assert private.encode() not in content_of(file), (file.name, private)
        shutil.copytree(target, TODAYS, copy_function=shutil.copyfile, dirs_exist_ok=True)
        shutil.copyfile(dump, postgres_dump_of(TODAYS))
        shutil.copyfile(proposals, proposals_of(TODAYS))


if __name__ == "__main__":
    main()
