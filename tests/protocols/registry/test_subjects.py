"""Ids, versions, references, settings and deletion."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.protocols.registry.calls import Registry, optional, record
from tests.servers import InProcessServer


def test_a_schema_has_one_id_in_every_subject_however_it_is_spaced(registry, subject):
    first = registry.register(subject, text := record("same:int"))
    spaced = json.dumps(json.loads(text), indent=2)
    assert registry.register(subject, spaced) == first
    assert registry.register(f"{subject}/other", spaced)["id"] == first["id"]
    assert registry(f"GET /schemas/ids/{first['id']}/subjects") == [subject, f"{subject}/other"]
    assert registry(f"GET /schemas/guids/{first['guid']}")["schema"] == text
    assert registry(f"GET /schemas/ids/{first['id']}/schema") == json.loads(text)
    second = registry.register(subject, record("same:int", optional("more")))
    assert (second["version"], second["id"] > first["id"]) == (2, True)
    assert registry(f"POST /subjects/{subject}", {"schema": spaced})["version"] == 1
    assert registry(f"GET /subjects/{subject}/versions/latest")["id"] == second["id"]
    assert registry(f"GET /subjects/{subject}/versions", offset=1, limit=-1) == [2]
    listed = registry("GET /schemas", subjectPrefix=subject, latestOnly=True)
    assert [(each["subject"], each["version"]) for each in listed] == [
        (subject, 2),
        (f"{subject}/other", 1),
    ]


def test_docs_and_metadata_are_part_of_a_schemas_identity(registry, subject):
    tagged = {"properties": {"major": "a b"}}
    ids = {
        registry.register(subject, record(optional("told")))["id"],
        registry.register(subject, record(optional("told")), metadata=tagged)["id"],
        registry.register(subject, record(optional("told", doc="Text.")), metadata={})["id"],
    }
    found = registry(f"GET /subjects/{subject}/metadata", key="major", value="a%20b")
    assert (len(ids), found["version"], found["metadata"]) == (3, 2, tagged)
    registry.fails(40403, f"GET /subjects/{subject}/metadata", key="major", value="c")


def test_a_version_inherits_the_rules_and_metadata_that_it_leaves_out(registry, subject):
    def latest():
        found = registry(f"GET /subjects/{subject}/versions/latest")
        return found["version"], found.get("ruleSet"), found.get("metadata")

    rules, about = {"domainRules": [{"name": "hide", "type": "ENCRYPT"}]}, {"tags": {"a": ["PII"]}}
    first = registry.register(subject, record("a:int"), ruleSet=rules, metadata=about)
    second = registry.register(subject, record("a:long"))
    assert latest() == (2, rules, about)
    registry.register(subject, record("a:double"), ruleSet={})
    assert [registry.register(subject, record(f"a:{t}")) for t in ("int", "long")] == [
        first,
        second,
    ]
    assert latest() == (3, None, about)


def test_a_reference_to_the_latest_version_is_stored_with_its_number(registry, subject):
    reference = {"name": "Coin", "subject": f"{subject}-coin", "version": -1}
    text = record("tip:Coin")
    assert "Register that first" in registry.refuses(42201, subject, text, references=[reference])
    for number, kind in enumerate(("int", "long"), 1):
        registry.register(reference["subject"], record(f"cents:{kind}", name="Coin"))
        made = registry.register(subject, text, references=[reference])
        pinned = [reference | {"version": number}]
        assert registry(f"GET /schemas/ids/{made['id']}")["references"] == pinned
        assert registry.register(subject, text, references=pinned) == made


def test_an_import_keeps_its_guid(registry, subject):
    guid, other = (f"{n * 8}-0000-4000-8000-000000000000" for n in "ab")
    registry(f"PUT /mode/{subject}", {"mode": "IMPORT"})
    for _ in range(2):
        assert registry.register(subject, record("moved:int"), id=9001, guid=guid)["guid"] == guid
    assert registry(f"GET /schemas/guids/{guid}")["id"] == 9001
    assert "9001" in registry.refuses(42205, subject, record("moved:long"), id=9002, guid=guid)
    assert guid in registry.refuses(42205, subject, record("moved:int"), id=9001, guid=other)


@pytest.mark.parametrize("by_setting", [False, True])
def test_normalising_stores_the_normal_form(registry, subject, by_setting):
    texts = [record(optional(subject, aliases=order)) for order in (["b", "a"], ["a", "b"])]
    if by_setting:
        registry(f"PUT /config/{subject}", {"normalize": True})
    first = registry.register(subject, texts[0], normalize=not by_setting)
    assert '["a","b"]' in registry(f"GET /schemas/ids/{first['id']}")["schema"]
    assert registry.register(subject, texts[1]) == first


def test_a_soft_deletion_hides_and_a_permanent_one_frees_no_id(registry, subject):
    texts = [record("gone:int"), record("gone:long")]
    ids = [registry.register(subject, each)["id"] for each in texts]
    versions = f"/subjects/{subject}/versions"
    registry.fails(40407, f"DELETE {versions}/2", permanent=True)
    assert registry(f"DELETE {versions}/latest") == 2
    registry.fails(40406, f"DELETE {versions}/2")
    registry.fails(40402, f"GET {versions}/2")
    assert registry(f"GET {versions}/2", deleted="True")["deleted"] is True
    assert (
        registry(f"GET {versions}", deleted_only=True)
        == registry(f"GET {versions}", deletedOnly=True)
        == [2]
    )
    assert registry(f"GET /schemas/ids/{ids[1]}")["schema"] == texts[1]
    again = registry.register(subject, texts[1])
    assert (again["id"], again["version"]) == (ids[1], 3)

    registry.fails(40405, f"DELETE /subjects/{subject}", permanent=True)
    assert registry(f"DELETE /subjects/{subject}") == [1, 3]
    registry.fails(40404, f"DELETE /subjects/{subject}")
    registry.fails(40401, f"GET {versions}")
    assert subject not in registry("GET /subjects")
    assert subject in registry("GET /subjects", deletedOnly=True)
    assert registry(f"DELETE /subjects/{subject}", permanent=True) == [1, 2, 3]
    registry.fails(40403, f"GET /schemas/ids/{ids[1]}")
    registry.fails(40401, f"DELETE /subjects/{subject}")
    assert registry.register(subject, texts[1])["id"] > ids[1]


def test_a_version_that_is_referred_to_stays(registry, subject):
    references = [{"name": "Money", "subject": "money", "version": 1}]
    text = record("total:Money")
    assert "Register that first" in registry.refuses(42201, subject, text, references=references)
    registry.register("money", record("cents:long", name="Money"))
    made = registry.register(subject, text, references=references)
    assert registry(f"GET /schemas/ids/{made['id']}")["references"] == references
    assert registry("GET /subjects/money/versions/1/referencedby") == [made["id"]]
    assert subject in registry.fails(42206, "DELETE /subjects/money")
    registry(f"DELETE /subjects/{subject}")
    registry("DELETE /subjects/money")
    registry.fails(42206, "DELETE /subjects/money/versions/1", permanent=True)
    registry(f"DELETE /subjects/{subject}", permanent=True)
    assert registry("DELETE /subjects/money", permanent=True) == [1]


@pytest.mark.parametrize(
    ("level", "taken"),
    [
        ("NONE", "required old narrow wide"),
        ("BACKWARD", "old wide"),
        ("BACKWARD_TRANSITIVE", "wide"),
        ("FORWARD", "required old narrow"),
        ("FULL", "old"),
        ("FULL_TRANSITIVE", ""),
    ],
)
def test_each_level_accepts_only_compatible_schemas(registry, subject, level, taken):
    registry(f"PUT /config/{subject}", {"compatibility": "NONE"})
    registry.register(subject, record("n:long"))
    registry.register(subject, record("n:long", optional("s")))
    assert registry(f"PUT /config/{subject}", {"compatibility": level}) == {"compatibility": level}
    changes = {
        "required": record("n:long", optional("s"), "x:int"),
        "old": record("n:long", "s:string"),
        "narrow": record("n:int", optional("s")),
        "wide": record("n:double", optional("s")),
    }
    line = f"POST /compatibility/subjects/{subject}/versions/"
    passed = [k for k, text in changes.items() if registry(line, {"schema": text})["is_compatible"]]
    assert passed == taken.split()


def test_one_version_can_be_tried_and_a_new_subject_takes_anything(registry, subject):
    line, body = (
        f"POST /compatibility/subjects/{subject}/versions",
        {"schema": record("n:long", "s:string")},
    )
    assert registry(f"{line}/latest", body)["is_compatible"]
    registry.fails(40401, f"{line}/1", body)
    registry.register(subject, record("n:long"))
    registry.register(subject, record("n:long", optional("s")))
    assert [registry(f"{line}/{v}", body)["is_compatible"] for v in (1, 2, -1)] == [
        False,
        True,
        True,
    ]


def test_only_versions_of_one_compatibility_group_are_compared(registry, subject):
    registry(f"PUT /config/{subject}", {"compatibilityGroup": "major"})
    one, two = ({"properties": {"major": n}} for n in "12")
    registry.register(subject, record("g:int"), metadata=one)
    registry.refuses(409, subject, record("g:string"), metadata=one)
    assert registry.register(subject, record("g:string"), metadata=two)["version"] == 2


def test_a_subjects_settings_override_the_registrys(server):
    registry = Registry(server.http)
    registry.fails(40408, "GET /config/s")
    registry("PUT /config", {"compatibility": "FULL"})
    assert registry("GET /config/s", defaultToGlobal=True) == {"compatibilityLevel": "FULL"}
    registry("PUT /config/s", {"compatibilityLevel": "NONE", "alias": None})
    assert registry("DELETE /config/s") == {"compatibilityLevel": "NONE"}
    assert registry("DELETE /config") == {"compatibilityLevel": "FULL"}
    assert registry("GET /config") == {"compatibilityLevel": "BACKWARD"}

    first = registry.register("s", record("a:int"))
    registry.fails(40409, "GET /mode/s")
    registry("PUT /mode", {"mode": "READONLY"})
    assert registry.register("s", record("a:int")) == first
    registry.refuses(42205, "s", record("a:long"))
    registry.fails(42205, "DELETE /subjects/s")
    registry.fails(42205, "PUT /config/s", {"compatibility": "NONE"})
    registry("PUT /mode/s", {"mode": "READWRITE"})
    registry.register("s", record("a:long"))
    registry("PUT /mode", {"mode": "READONLY_OVERRIDE"})
    registry.refuses(42205, "s", record("a:double"))
    registry.fails(42205, "PUT /mode", {"mode": "IMPORT"})


def test_an_import_keeps_its_ids_and_they_outlast_a_restart(tmp_path):
    with InProcessServer(tmp_path / "data") as server:
        registry = Registry(server.http)
        registry.refuses(42205, "s", record("a:int"), id=7)
        registry("PUT /mode", {"mode": "IMPORT"})
        registry.refuses(42205, "s", record("a:int"))
        for _ in range(2):
            registry.register("s", record("a:int"), id=70, version=5)
            registry.register("s", record("a:string"), id=7, version=2)
        assert "another schema" in registry.refuses(42205, "t", record("b:int"), id=7)
        assert "a version 5" in registry.refuses(42205, "s", record("b:int"), id=8, version=5)
        registry("DELETE /subjects/s/versions/5")
        registry("DELETE /subjects/s/versions/5", permanent=True)
        registry.refuses(42205, "t", record("b:int"), id=70)
        registry("PUT /mode", {"mode": "READWRITE"})
    with InProcessServer(tmp_path / "data") as server:
        registry = Registry(server.http)
        assert registry("GET /schemas/ids/7", fetchMaxId=True)["maxId"] == 70
        assert registry.register("t", record("b:int"))["id"] == 71


DEEP = '{"type": "array", "items": ' * 2000 + '"int"' + "}" * 2000


@pytest.mark.parametrize(
    ("code", "line", "body", "says"),
    [
        (42201, "POST /subjects/s/versions", {"schema": '{"type": "nothing"}'}, "nothing"),
        (42201, "POST /subjects/s/versions", {"schema": "{"}, "line 1"),
        (42201, "POST /subjects/s/versions", {"schema": 7}, "schema"),
        (42201, "POST /subjects/s/versions", [], "object"),
        (42201, "POST /subjects/s/versions", {"schema": '"int"', "schemaType": "XML"}, "AVRO"),
        (42201, "POST /subjects/s/versions", {"schema": "message A {}", "schemaType": "PROTOBUF"}, "syntax"),
        (42201, "POST /subjects/s/versions", {"schema": 'syntax = "proto3"; import "/etc/passwd";', "schemaType": "PROTOBUF"}, "/etc/passwd"),
        (42201, "POST /subjects/s/versions", {"schema": '{"$ref": "file:///etc/passwd"}', "schemaType": "JSON"}, "/etc/passwd"),
        (42209, "POST /subjects/s/versions", {"schema": DEEP}, "nest"),
        (42209, "POST /subjects/s/versions", {"schema": json.dumps({"type": "int", "doc": "x" * 2**20})}, "1 MiB"),
        (42208, "POST /subjects/a%0Ab/versions", {"schema": '"int"'}, "printable"),
        (42202, "GET /subjects/s/versions/0", None, "latest"),
        (42202, "GET /subjects/s/versions/99999999999999999999", None, "latest"),
        (40401, "GET /subjects/s/versions/1", None, '"s"'),
        (40401, "POST /subjects/s", {"schema": '"int"'}, '"s"'),
        (40403, "GET /schemas/ids/99999999999999999999", None, "id"),
        (40403, "GET /schemas/guids/x", None, "guid"),
        (42203, "PUT /config", {"compatibility": "SIDEWAYS"}, "BACKWARD"),
        (42203, "PUT /config", {"compatability": "FULL"}, 'mean "compatibility"'),
        (42204, "PUT /mode", {"mode": "OFF"}, "READONLY"),
        (404, "GET /nothing", None, "route"),
        (405, "PATCH /config", None, "GET"),
    ],
    ids=range(22),
)  # fmt: skip
def test_bad_input_gets_confluents_code_and_a_fix(registry, code, line, body, says):
    assert says in registry.fails(code, line, body)


def at_once(server, subject, texts):
    barrier = Barrier(len(texts))

    def register(client, text):
        barrier.wait()
        return client.post(f"/registry/subjects/{subject}/versions", json={"schema": text})

    with server.client() as client, ThreadPoolExecutor(len(texts)) as threads:
        return list(threads.map(register, [client] * len(texts), texts))


def test_fifty_clients_at_once_get_one_id_and_one_version(shared_server, registry):
    answers = at_once(shared_server, "crowd-value", [record("crowd:int")] * 50)
    assert {(each.status_code, each.text) for each in answers} == {(200, answers[0].text)}
    assert registry("GET /subjects/crowd-value/versions") == [1]


@pytest.mark.parametrize("attempt", range(5))
def test_only_one_of_two_racing_incompatible_changes_is_stored(shared_server, registry, attempt):
    subject = f"race{attempt}-value"
    registry.register(subject, record("id:int"))
    number = {"name": "x", "type": "int", "default": 0}
    answers = at_once(
        shared_server, subject, [record("id:int", f) for f in (optional("x"), number)]
    )
    assert sorted(each.status_code for each in answers) == [200, 409]
    assert registry(f"GET /subjects/{subject}/versions") == [1, 2]


@pytest.mark.parametrize(
    ("language", "text", "guid"),
    [
        ("AVRO", record("a:int", name="A"), "a3f16872-d3f0-e6dc-e7e0-710aabd280f8"),
        ("JSON", '{"type": "string"}', "65ec132e-a39d-33a1-4ba1-a705403b9908"),
        (
            "PROTOBUF",
            'syntax = "proto3"; message A { int32 a = 1; }',
            "011fe179-907d-6747-7d79-cb24d8e8368e",
        ),
    ],
)
def test_the_stored_digest_of_a_schema_stays_the_same(registry, language, text, guid):
    assert registry.register(f"pinned-{language}", text, schemaType=language)["guid"] == guid
