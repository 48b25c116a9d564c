"""Measures how well search forgives, on the tables and columns of any catalog.

To print the figures of catalogs: python -m tests.search.relevance FOLDER...
"""

import random
import string
import sys
from collections import Counter, defaultdict

from kg import Catalog
from kg.model.search_syntax import tokenize

MOST_NAMES = 150
"""Of a catalog's tables, and of its columns, this many names are drawn."""


def slips(name, chance):
    """The name with a letter dropped, added, changed and swapped, and a digit or an underscore lost."""
    letters = [n for n, each in enumerate(name) if each.isalpha()]
    pairs = [n for n in letters if n + 1 in letters and name[n] != name[n + 1]]
    if len(letters) < 4:
        return
    for kind in ("dropped", "added", "changed"):
        n = chance.choice(letters)
        other = chance.choice(string.ascii_lowercase.replace(name[n].lower(), ""))
        other = other.upper() if name[n].isupper() else other
        put = {"dropped": "", "added": other + name[n], "changed": other}[kind]
        yield name[:n] + put + name[n + 1 :]
    for n in chance.sample(pairs, min(1, len(pairs))):
        yield name[:n] + name[n + 1] + name[n] + name[n + 2 :]
    signs = [n for n, each in enumerate(name) if each in "_0123456789"]
    for n in chance.sample(signs, min(1, len(signs))):
        yield name[:n] + chance.choice(("", "x")) + name[n + 1 :]


def halves(name):
    """The first, the middle and the last half. One of fewer than three letters says too little."""
    size = (len(name) + 1) // 2
    cut = (name[start : start + size] for start in (0, (len(name) - size) // 2, len(name) - size))
    return [half.strip("- ") for half in cut if len("".join(tokenize(half))) > 2]


def holders(catalog):
    """For each name of a table, and of a column, the ids of the tables that have it."""
    tables, columns = defaultdict(set), defaultdict(set)
    for hit in catalog.search("type:table", limit=1000).hits:
        found = catalog.get(hit.id)
        tables[found["name"].lower()].add(hit.id)
        for column in found.get("columns", ()):
            columns[column["name"].lower()].add(hit.id)
    return {"table": tables, "column": columns}


def measure(catalog):
    """How often each kind of query was tried, and the queries that missed.

    Many tables may share a name or a column. One of them must be among the first five hits after a
    slip, and all of them must be found by a half.
    """
    tried, missed = Counter(), defaultdict(list)

    def ask(case, text, limit, is_enough):
        tried[case] += 1
        if not is_enough({hit.id for hit in catalog.search(text, limit=limit).hits}):
            missed[case].append(text)

    for what, named in holders(catalog).items():
        chance = random.Random(0)
        for name in chance.sample(sorted(named), min(len(named), MOST_NAMES)):
            for slip in slips(name, chance):
                ask(f"{what} slip", slip, 5, named[name].intersection)
            for half in halves(name):
                ask(f"{what} half", half, 1000, named[name].issubset)
    return tried, missed


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        with Catalog.open(folder) as opened:
            tried, missed = measure(opened)
        shares = (f"{case} {1 - len(missed[case]) / n:.1%} of {n}" for case, n in tried.items())
        print(folder, *shares, sep="  ")
        print("  missed:", *(text for some in missed.values() for text in some[:10]))
