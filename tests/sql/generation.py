"""Random queries over three tables of integers. A database may refuse some of them."""

import itertools
import random

TABLES = {
    "ta": ["id", "k", "a1", "a2", "a3"],
    "tb": ["id", "b1", "b2", "b3"],
    "tc": ["k", "a1", "c1", "c2"],
}


class Generator:
    def __init__(self, seed, dialect):
        self._rng, self._is_duckdb = random.Random(seed), dialect == "duckdb"
        self._numbers = itertools.count()

    def query(self, depth=2, tables=TABLES):
        """Returns a query's text, and the names of its outputs."""
        forms = [self._select] * 4
        if depth:
            forms += [self._with, self._with, self._set_operation, self._recursive]
            forms += [self._by_name, self._pivot, self._unpivot] if self._is_duckdb else []
        return self._rng.choice(forms)(depth, tables)

    def _name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _sometimes(self, share=0.25):
        return self._rng.random() < share

    def _with(self, depth, tables):
        name, (sql, columns) = self._name("w"), self.query(depth - 1, tables)
        head = name
        if self._sometimes():
            columns = [self._name("n"), *columns[1:]]
            head += f"({columns[0]})"
        seen = {name: columns} if self._sometimes(0.7) else tables | {name: columns}
        body, outputs = self._select(depth - 1, seen)
        return f"with {head} as ({sql}) {body}", outputs

    def _set_operation(self, depth, tables):
        (left, ours), (right, theirs) = (self.query(depth - 1, tables) for _ in range(2))
        width = min(len(ours), len(theirs))
        if len(ours) > width:
            left = f"select {', '.join(ours[:width])} from ({left}) l"
        if len(theirs) > width:
            right = f"select {', '.join(theirs[:width])} from ({right}) r"
        operator = self._rng.choice(["union all", "union all", "union", "except", "intersect"])
        return f"({left}) {operator} ({right})", ours[:width]

    def _by_name(self, depth, tables):
        (left, ours), (right, theirs) = (self.query(depth - 1, tables) for _ in range(2))
        return f"({left}) union all by name ({right})", list(dict.fromkeys(ours + theirs))

    def _recursive(self, _, tables):
        name, (table, columns) = self._name("r"), self._rng.choice(list(tables.items()))
        start = ", ".join(self._rng.choices(columns, k=3))
        again = f"select q, r, p, n + 1 from {name} where n < 2"
        head = f"with recursive {name}(p, q, r, n) as (select {start}, 0 from {table} union all {again})"
        return f"{head} select p from {name}", ["p"]

    def _pivot(self, _, tables):
        table = self._rng.choice([name for name in tables if len(tables[name]) > 2] or [None])
        if not table:
            return self._select(0, tables)
        key, value, *rest = self._rng.sample(tables[table], len(tables[table]))
        made = self._name("p")
        return (
            f"select {made}, {rest[0]} from {table} pivot (max({value}) for {key} in (1 as {made}))",
            [made, rest[0]],
        )

    def _unpivot(self, _, tables):
        table, columns = self._rng.choice(list(tables.items()))
        taken, made = ", ".join(self._rng.sample(columns, min(2, len(columns)))), self._name("u")
        return f"select {made} from {table} unpivot ({made} for label in ({taken}))", [made]

    def _source(self, depth, tables):
        alias = self._name("t")
        if depth and self._sometimes(0.4):
            sql, columns = self.query(depth - 1, tables)
            return f"({sql}) {alias}", alias, columns
        table = self._rng.choice(list(tables))
        return f"{table} {alias}", alias, tables[table]

    def _from(self, depth, tables):
        """Returns a FROM clause, the ways to write its columns, and what a * gives."""
        text, alias, columns = self._source(depth, tables)
        written, star = [f"{alias}.{each}" for each in columns], list(columns)
        if self._sometimes(0.45):
            right, other, theirs = self._source(depth, tables)
            side = self._rng.choice(["", "left ", "right ", "full "])
            others, shared = (
                [f"{other}.{each}" for each in theirs],
                [c for c in star if c in theirs],
            )
            if shared and self._sometimes(0.5):
                text += f" {side}join {right} using ({shared[0]})"
                star += [each for each in theirs if each != shared[0]]
            elif shared and self._sometimes():
                text += f" natural {side}join {right}"
                star += [each for each in theirs if each not in shared]
            else:
                text += f" {side}join {right} on {self._rng.choice(written)} = {self._rng.choice(others)}"
                star += theirs
            written += others
        if self._sometimes(0.15):
            made, used = self._name("e"), self._rng.choice(written)
            text += self._rng.choice(
                [
                    f" cross join unnest(array[{used}, 1]) as x{made}({made})",
                    f" cross join lateral (select {used} + 1 as {made}) x{made}",
                ]
            )
            star.append(made)
        return text, written + [each for each in star if star.count(each) == 1], star

    def _expression(self, columns, depth=1):
        one, other = self._rng.choices(columns, k=2)
        if not depth or self._sometimes(0.45):
            return one
        inner, table = self._expression(columns, depth - 1), self._rng.choice(list(TABLES))
        theirs, key = self._rng.choices(TABLES[table], k=2)
        forms = [
            f"{inner} + {other}",
            f"coalesce({inner}, {other})",
            f"case when {other} > 1 then {inner} else 0 end",
            f"cast({inner} as integer)",
            f"gcd({inner}, {other})",
            f"(array[{inner}, {other}])[1]",
            f"(select max({theirs}) from {table} s where s.{key} = {other})",
            f"(select max(e) from unnest(array[{inner}, {other}]) s(e))",
        ]
        if self._is_duckdb:
            forms += [
                f"{{'f': {inner}, 'g': {other}}}.f",
                f"list_transform([{inner}], lambda e: e + {other})[1]",
            ]
        return self._rng.choice(forms)

    def _condition(self, columns):
        table = self._rng.choice(list(TABLES))
        theirs, key = self._rng.choices(TABLES[table], k=2)
        value, listed = self._expression(columns), self._rng.choice(["*", "1", theirs])
        return self._rng.choice(
            [
                f"{value} > 0",
                f"{value} in (select {theirs} from {table})",
                f"exists (select {listed} from {table} z where z.{key} = {self._rng.choice(columns)})",
            ]
        )

    def _select(self, depth, tables):
        source, columns, star = self._from(depth, tables)
        rest = f" where {self._condition(columns)}" if self._sometimes() else ""
        head = "distinct " if self._sometimes(0.1) else ""
        if self._sometimes(0.3) and len(set(star)) == len(star):
            items, names = self._star(star)
        elif self._sometimes():
            names = [self._name("g"), self._name("g")]
            key, value, condition, other = self._rng.choices(columns, k=4)
            items = (
                f"{key} as {names[0]}, max({value}) filter (where {condition} > 0) as {names[1]}"
            )
            rest += f" group by {self._rng.choice([key, '1', names[0]])}"
            rest += f" having min({other}) < 3" if self._sometimes() else ""
        else:
            items, names = self._items(columns)
            if not head and self._sometimes():
                return (
                    f"select {items} from {source}{rest} order by {self._rng.choice(columns + names)}",
                    names,
                )
        if self._sometimes(0.1):
            rest += f" order by {', '.join(str(n + 1) for n in range(len(names)))} limit 4"
        return f"select {head}{items} from {source}{rest}", names

    def _star(self, star):
        if not self._is_duckdb or len(star) < 2 or self._sometimes(0.6):
            return "*", star
        one, other = self._rng.sample(star, 2)
        if self._sometimes(0.5):
            return f"* exclude ({one})", [each for each in star if each != one]
        return f"* replace ({other} + 1 as {one})", star

    def _items(self, columns):
        items, names = [], []
        for _ in range(self._rng.randint(1, 3)):
            value = self._expression(columns)
            if self._sometimes(0.15):
                value = "max({}) over (partition by {} order by {})".format(
                    *self._rng.choices(columns, k=3)
                )
            elif names and self._is_duckdb and self._sometimes():
                value = f"{names[-1]} + {value}"
            names.append(self._name("o"))
            items.append(f"{value} as {names[-1]}")
        return ", ".join(items), names
