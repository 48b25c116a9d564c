"""A generated catalog, in the shape of OpenMetadata's published RDF scale test.

Tables have 7 columns, and every 100th has 500. Each is fed by 10 of the 1,000 before it, so there
is no cycle. Every 100th edge has SQL and column lineage. Every schema has an owner, and every 10th
table has one of its own.
"""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import orjson

TEAMS = 20
EDGES = 10
WINDOW = 1000
WORDS = ["order", "customer", "payment", "refund", "invoice"]
WORDS += ["shipment", "product", "review", "visit", "account"]


def schema(number: int) -> str:
    return f"warehouse.shop.schema_{number // 100}"


def own_name(number: int) -> str:
    return f"{WORDS[number % 10]}_{WORDS[number // 10 % 10]}_{number}"


def name(number: int) -> str:
    return f"{schema(number)}.{own_name(number)}"


def table(number: int) -> dict:
    """A create request."""
    columns = range(500 if number % 100 == 99 else 7)
    return {
        "name": own_name(number),
        "databaseSchema": schema(number),
        "description": f"Table {number} of the benchmark.",
        "columns": [{"name": f"column_{n}", "dataType": "VARCHAR"} for n in columns],
    } | ({} if number % 10 else {"owners": [{"type": "team", "name": f"team_{number % 19}"}]})


def upstream(number: int) -> list[int]:
    earlier = range(max(0, number - WINDOW), number)
    return random.Random(number).sample(earlier, min(EDGES, number))


def edges(number: int) -> Iterator[dict]:
    for position, source in enumerate(upstream(number)):
        edge = {"entityType": "lineage", "fromEntity": name(source), "toEntity": name(number)}
        if (number * EDGES + position) % 100 == 0:
            edge["lineageDetails"] = {
                "sqlQuery": f"insert into {own_name(number)} select * from {own_name(source)}",
                "columnsLineage": [{"fromColumns": ["column_0"], "toColumn": "column_0"}],
            }
        yield edge


def records(numbers: range) -> Iterator[dict]:
    for team in range(TEAMS):
        yield {"entityType": "team", "name": f"team_{team}"}
    for number in numbers:
        if number % 100 == 0:
            owned = {"owners": [f"team_{number // 100 % TEAMS}"]}
            yield {"entityType": "databaseSchema", "fullyQualifiedName": schema(number)} | owned
        yield {"entityType": "table"} | table(number)
        yield from edges(number)


def write(path: Path, values: Iterable[dict]) -> Path:
    with path.open("wb") as stream:
        stream.writelines(orjson.dumps(each, option=orjson.OPT_APPEND_NEWLINE) for each in values)
    return path


def root_that_reaches(assets: int, tables: int) -> int | None:
    """The table whose impact is nearest to this size, if there is one."""
    if assets + WINDOW > tables and assets > WINDOW:
        return None
    first = max(0, tables - assets - 2 * WINDOW)
    reach = dict.fromkeys(range(first, tables), 0)
    for number in reversed(range(first, tables)):
        for source in upstream(number):
            if source >= first:
                reach[source] |= reach[number] | 1 << (tables - number)
    return min(reach, key=lambda number: abs(reach[number].bit_count() - assets))
