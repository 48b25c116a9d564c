# `a` has id, x and y, and `b` has id and z. The columns of `u` and `v` are not known.
# `n` has id, the struct home (town, geo (lat, lon)), and params, an array of structs (key, value).
# An output lists its sources, or is null if unresolved. `rows` are the columns that choose rows,
# and `read` those that are only read. `view` has a view's columns, `functions` the user's own.
- {sql: "select x, y + 1 as w, 7 as k from a", outputs: {x: [a.x], w: [a.y], k: []}}
- {sql: "select * from db.s.a", outputs: {id: [a.id], x: [a.x], y: [a.y]}}
- {sql: 'SELECT "A".X AS Total FROM "DB".s."A"', outputs: {Total: [a.x]}}
- {sql: "select x, z from a join b on a.id = b.id where y > 0", outputs: {x: [a.x], z: [b.z]}, rows: [a.id, a.y, b.id]}
- {sql: "select id, b.z from a full join b using (id)", outputs: {id: [a.id, b.id], z: [b.z]}, rows: [a.id, b.id]}
- {sql: "select x from a natural join b", outputs: {x: [a.x]}, rows: [a.id, b.id]}
- {sql: "with c as (select x as p, y from a), d as (select p from c) select * from d", outputs: {p: [a.x]}, read: [a.y]}
- {sql: "with c(p) as (select x from a), unused as (select z from b where id = 1) select p from c", outputs: {p: [a.x]}, read: [b.id, b.z]}
- {sql: "with a as (select z as x from b) select x from a", outputs: {x: [b.z]}}
- {sql: "select x from a union all select z from b union all select 1", outputs: {x: [a.x, b.z]}}
- {sql: "select x from a union select z from b", outputs: {x: [a.x, b.z]}, rows: [a.x, b.z]}
- {sql: "select x from a except select z from b", outputs: {x: [a.x]}, rows: [a.x, b.z]}
- {sql: "select t.p from (select x as p from a where y = 1) t", outputs: {p: [a.x]}, rows: [a.y]}
- {sql: "select (select max(z) from b where b.id = a.id) as m from a", outputs: {m: [b.z]}, rows: [a.id, b.id]}
- {sql: "select x from a where id in (select z from b)", outputs: {x: [a.x]}, rows: [a.id, b.z]}
- {sql: "select x from a where exists (select * from b where z = y)", outputs: {x: [a.x]}, rows: [a.y, b.z]}
- {sql: "select x, count(*) as n from a group by 1 having sum(y) > 1", outputs: {x: [a.x], n: []}, rows: [a.x, a.y]}
- {sql: "select sum(x) over (partition by y order by id) as s from a", outputs: {s: [a.id, a.x, a.y]}}
- {sql: "select sum(x) over w as s from a window w as (partition by y)", outputs: {s: [a.x, a.y]}}
- {sql: "select distinct x, y from a", outputs: {x: [a.x], y: [a.y]}, rows: [a.x, a.y]}
- {sql: "select x from a order by y", outputs: {x: [a.x]}, rows: [a.y]}
- {sql: "select x as p from a order by p, y limit 1", outputs: {p: [a.x]}, rows: [a.x, a.y]}
- {sql: "create view w as select x from a", outputs: {x: [a.x]}}
- {sql: "select * exclude (id) replace (x + y as y) from a", platform: duckdb, outputs: {x: [a.x], y: [a.x, a.y]}, read: [a.id]}
- {sql: "select x as p, p + y as q from a qualify row_number() over (order by id) = 1", platform: snowflake, outputs: {p: [a.x], q: [a.x, a.y]}, rows: [a.id]}
- {sql: "select e, y.city as c from a, unnest(x) as e", platform: bigquery, outputs: {e: [a.x], c: [a.y]}, rows: [a.x]}
- {sql: "with c as (select * from u) select p from c where q = 1", outputs: {p: [u.p]}, rows: [u.q]}
- {sql: "select p from u join a on u.id = a.id", outputs: {p: [u.p]}, rows: [a.id, u.id]}

- {sql: "select p, u.q from u cross join v", outputs: {p: null, q: [u.q]}, problem: which table has p}
- {sql: "with c as (select * from u, v) select p from c", outputs: {p: null}, problem: which table has p}
- {sql: "select x, u.* from a, u", outputs: {x: [a.x]}, problem: behind a *}
- {sql: "with c as (select * from u union all select * from v) select p from c", outputs: {p: null}, problem: behind a *}
- {sql: "select a.missing from a", outputs: {missing: null}, problem: not known to have missing}
- {sql: "select e.p, a.x from other.elsewhere e, a", outputs: {p: null, x: [a.x]}, problem: reads other.elsewhere}
- {sql: "select x from a where y in (select e.p from elsewhere e)", outputs: {x: [a.x]}, problem: reads elsewhere}
- {sql: "select p from u where q in (select r from v)", outputs: {p: [u.p]}, problem: which table has r}
- {sql: "select to_json(a) as j from a", outputs: {j: [a.id, a.x, a.y]}, problem: a whole row of a is read}
- {sql: "select u.p from u natural join v", outputs: {p: [u.p]}, problem: join on unknown columns}
- {sql: "with recursive c as (select x, y, 0 as n from a union all select y, x, n + 1 from c where n < 2) select x from c", outputs: {x: [a.x, a.y]}}
- {sql: "select * from a pivot (sum(x) for y in ('k'))", platform: snowflake, outputs: {id: [a.id], "'k'": [a.x, a.y]}, rows: [a.id]}
- {sql: "select x + 1 from a", outputs: {}, problem: no name}
- {sql: "select from where (", outputs: {}, problem: cannot be parsed at line 1}
- {sql: "drop table a", outputs: {}, problem: not a query}

- {sql: "select a.x from ((a join b on ((a.id = b.z))) join u on u.p = a.y)", outputs: {x: [a.x]}, rows: [a.id, a.y, b.z, u.p]}
- {sql: "select u.p from a left join (b join u on b.z = u.q) on a.id = b.id", outputs: {p: [u.p]}, rows: [a.id, b.id, b.z, u.q]}
- {sql: "select a.x from a join b join u on b.z = u.q on a.id = b.id", outputs: {x: [a.x]}, rows: [a.id, b.id, b.z, u.q]}
- {sql: "select s.x from ((select x, y from a) s join b on s.y = b.z)", outputs: {x: [a.x]}, rows: [a.y, b.z]}
- {sql: "select j.x from (a join b on a.y = b.z) j", outputs: {x: [a.x]}, rows: [a.y, b.z]}
- {sql: "select a.x from a join (b join u using (id)) on a.y = b.z", outputs: {x: [a.x]}, rows: [a.y, b.id, b.z, u.id]}

# What is only read
- {sql: "with c as (select * from a) select x from c", outputs: {x: [a.x]}}
- {sql: "with c as (select * from a) select x from c", view: [x], outputs: {x: [a.x]}, read: [a.id, a.y]}
- {sql: "with c as (select * from a) select x from c", platform: duckdb, view: [x], outputs: {x: [a.x]}}
- {sql: "with c as (select * from u) select p from c", view: [p], outputs: {p: [u.p]}, problem: behind a *}
- {sql: "with c as (select * from a), d as (select y from c) select x from c", outputs: {x: [a.x]}, read: [a.y]}
- {sql: "with c as (select * from b union all select x, y from a) select z from c", outputs: {z: [a.y, b.z]}, read: [a.x, b.id]}
- {sql: "select q from (select * from a) t(p, q)", platform: duckdb, outputs: {q: [a.x]}, read: [a.id]}
- {sql: "select x from a where exists (select z from b)", outputs: {x: [a.x]}, read: [b.z]}
- {sql: "select x from a window w as (order by y)", outputs: {x: [a.x]}, read: [a.y]}
- {sql: "select x from (select x, (select max(z) from b where b.id = y) as m from a) t", outputs: {x: [a.x]}, read: [a.y, b.id, b.z]}
- {sql: "select x from (select * from a order by 3) t", outputs: {x: [a.x]}, rows: [a.y], read: [a.id]}

# What shapes the rows
- {sql: "select x from a order by id limit 1 by y", platform: clickhouse, outputs: {x: [a.x]}, rows: [a.id, a.y]}
- {sql: "select x from a limit 1 offset 1 by y", platform: clickhouse, outputs: {x: [a.x]}, rows: [a.y]}
- {sql: "select distinct on (y) x from a", platform: postgres, outputs: {x: [a.x]}, rows: [a.y]}
- {sql: "select x from a distribute by y sort by id", platform: spark, outputs: {x: [a.x]}, rows: [a.id, a.y]}
- {sql: "select x from a cluster by y", platform: spark, outputs: {x: [a.x]}, rows: [a.y]}
- {sql: "select x from a tablesample (bucket 1 out of 4 on y)", platform: hive, outputs: {x: [a.x]}, rows: [a.y]}
- {sql: "select x, sum(y) as s from a group by all", platform: duckdb, outputs: {x: [a.x], s: [a.y]}, rows: [a.x]}
- {sql: "select x, y from a order by all", platform: duckdb, outputs: {x: [a.x], y: [a.y]}, rows: [a.x, a.y]}
- {sql: "select count(*) as c from a group by grouping sets ((x), ()), rollup (y)", platform: postgres, outputs: {c: []}, rows: [a.x, a.y]}
- {sql: "select x from a union all select z from b order by 1", outputs: {x: [a.x, b.z]}, rows: [a.x, b.z]}
- {sql: "select x from a limit (select max(z) from b)", outputs: {x: [a.x]}, rows: [b.z]}
- {sql: "select x, level as l from a start with y = 1 connect by prior id = y", platform: snowflake, outputs: {x: [a.x], l: []}, rows: [a.id, a.y]}
- {sql: "select * from a semi join b on y = z", platform: duckdb, outputs: {id: [a.id], x: [a.x], y: [a.y]}, rows: [a.y, b.z]}
- {sql: "select x, unnest(y) as e from a", platform: postgres, outputs: {x: [a.x], e: [a.y]}, rows: [a.y]}

# Aliases
- {sql: "select y as x, x + 1 as q from a", platform: duckdb, outputs: {x: [a.y], q: [a.x]}}
- {sql: "select x as p from a where p > 0", platform: snowflake, outputs: {p: [a.x]}, rows: [a.x]}
- {sql: "select x as p from a where p > 0", outputs: {p: [a.x]}, problem: no table is known to have p}
- {sql: "select q as p, p + 1 as r from u", outputs: {p: [u.q], r: [u.p]}}
- {sql: "select q as p, p + 1 as r from u", platform: snowflake, outputs: {p: [u.q], r: [u.q]}, problem: whether p is an alias}
- {sql: "select lower(p) as p, p as raw from u", platform: snowflake, outputs: {p: [u.p], raw: [u.p]}}
- {sql: "select date(q) as d, count(*) as c from u group by d having c > 1", platform: bigquery, outputs: {d: [u.q], c: []}, rows: [u.q]}
- {sql: "select max(q) as p from u having min(p) > 0", outputs: {p: [u.q]}, rows: [u.p]}
- {sql: "select y as q, x as y from a", platform: clickhouse, outputs: {q: [a.y], y: [a.x]}, problem: y is used before its alias}
- {sql: 'select k as small, "K" as big from twins', platform: postgres, outputs: {small: [twins.k], big: [twins.K]}}

# Structs, arrays and generators
- {sql: "select home.town, t.home.geo.lat as l, home.other as o from n t", platform: bigquery, outputs: {town: [n.home.town], l: [n.home.geo.lat], o: [n.home]}}
- {sql: "with c as (select home as h from n) select h['town'] as t, h.geo.* from c", platform: duckdb, outputs: {t: [n.home.town], lat: [n.home.geo.lat], lon: [n.home.geo.lon]}}
- {sql: "select (home).town from n", platform: postgres, outputs: {town: [n.home.town]}}
- {sql: "select s.p from (select struct(x as p, y as q) as s from a)", platform: bigquery, outputs: {p: [a.x]}, read: [a.y]}
- {sql: "select params[offset(0)].key as k, params[offset(id)].key as l from n", platform: bigquery, outputs: {k: [n.params.key], l: [n.id, n.params]}}
- {sql: "select id, (select value from unnest(params) where key = 'k') as v from n", platform: bigquery, outputs: {id: [n.id], v: [n.params.value]}, rows: [n.params, n.params.key]}
- {sql: "select id, (select value from unnest(x) where key = y) as v from a", platform: bigquery, outputs: {id: [a.id], v: [a.x]}, rows: [a.x, a.y]}
- {sql: "select (select max(p.value) from t.params p) as v from n t", platform: bigquery, outputs: {v: [n.params.value]}, rows: [n.params]}
- {sql: "select p.key, o from n, unnest(params) p with offset o", platform: bigquery, outputs: {key: [n.params.key], o: [n.params]}, rows: [n.params]}
- {sql: "select e from u, unnest(u.p) e", platform: bigquery, outputs: {e: [u.p]}, rows: [u.p]}
- {sql: "select id, posexplode(x) as (i, e) from a", platform: databricks, outputs: {id: [a.id], i: [a.x], e: [a.x]}, rows: [a.x]}
- {sql: "select k, t.v from a lateral view outer explode(x) t as k, v", platform: spark, outputs: {k: [a.x], v: [a.x]}, rows: [a.x]}
- {sql: "select id, explode(x) from a", platform: spark, outputs: {id: [a.id]}, problem: "the columns of `EXPLODE(x)`"}
- {sql: "select f.value:k::int as k, index from a, lateral flatten(input => x) f", platform: snowflake, outputs: {k: [a.x], index: [a.x]}, rows: [a.x]}
- {sql: "select p, q, i from a, unnest(x, y) with ordinality t(p, q, i)", platform: postgres, outputs: {p: [a.x], q: [a.y], i: [a.x, a.y]}, rows: [a.x, a.y]}
- {sql: "select g, key from a, generate_series(1, x) g, jsonb_each(y)", platform: postgres, outputs: {g: [a.x], key: [a.y]}, rows: [a.x, a.y]}
- {sql: "select e from a array join x as e", platform: clickhouse, outputs: {e: [a.x]}, rows: [a.x]}
- {sql: "select m from a cross apply (select max(z) as m from b where b.id = a.id) t", platform: sqlserver, outputs: {m: [b.z]}, rows: [a.id, b.id]}
- {sql: "select k from a, lateral (values (x), (y)) t(k)", platform: postgres, outputs: {k: [a.x, a.y]}}
- {sql: "select list_transform(x, e -> e.f + y) as t, [e + 1 for e in id] as c from a", platform: duckdb, outputs: {t: [a.x, a.y], c: [a.id]}}
- {sql: "select coalesce(x -> 'k', y) as c from a", platform: duckdb, outputs: {c: [a.x, a.y]}}

# Pivots, unions by name and recursion
- {sql: "select * from a pivot (sum(x) s, max(id) m for y in ('k'))", platform: bigquery, outputs: {s_k: [a.x, a.y], m_k: [a.id, a.y]}}
- {sql: "select p.j from a pivot (sum(x) for y in (1, 2)) p (i, j, k)", platform: snowflake, outputs: {j: [a.x, a.y]}, rows: [a.id]}
- {sql: "pivot a on y in ('k') using sum(x) group by id", platform: duckdb, outputs: {id: [a.id], k: [a.x, a.y]}, rows: [a.id]}
- {sql: "pivot a on y using sum(x)", platform: duckdb, outputs: {id: [a.id]}, problem: from the data}
- {sql: "select k from u pivot (sum(p) for q in ('k' as k))", platform: bigquery, outputs: {k: [u.p, u.q]}, problem: behind a *}
- {sql: "select * from a unpivot (v for k in (x, y))", platform: snowflake, outputs: {id: [a.id], k: [], v: [a.x, a.y]}, rows: [a.x, a.y]}
- {sql: "select * from a unpivot include nulls (v for k in (x, y))", platform: bigquery, outputs: {id: [a.id], v: [a.x, a.y], k: []}}
- {sql: "unpivot a on x, y into name k value v", platform: duckdb, outputs: {id: [a.id], k: [], v: [a.x, a.y]}, rows: [a.x, a.y]}
- {sql: "select x, id from a union all by name select * from b", platform: duckdb, outputs: {x: [a.x], id: [a.id, b.id], z: [b.z]}}
- {sql: "select x from (select x from a union all by name select * from u)", platform: duckdb, outputs: {x: [a.x]}, problem: behind a *}
- {sql: "with c(p, q) as (select x, 0 from a union all select z, p from c join b on b.id = q) select q from c", platform: sqlserver, outputs: {q: [a.x, b.z]}, rows: [a.x, b.id, b.z]}

# Functions
- {sql: "select jsonb_typeof(x) as t, pg_catalog.age(y) as g, user as w from a", platform: postgres, outputs: {t: [a.x], g: [a.y], w: []}}
- {sql: "select dateadd(day, 1, x) as d from a with (nolock)", platform: sqlserver, outputs: {d: [a.x]}}
- {sql: "select id, score(x) as s from a", outputs: {id: [a.id], s: [a.x]}, problem: "it calls score(), which may read tables"}
- {sql: "select util.lower(x) as s from a", outputs: {s: [a.x]}, problem: "it calls util.lower()"}
- {sql: "select id from a, scores(x)", outputs: {id: [a.id]}, problem: "it calls scores()"}
- {sql: "select score(x) as s, util.grade(y) as g from a", platform: postgres, functions: [], outputs: {s: [a.x], g: [a.y]}}
- {sql: "select soundex(x) as s from a", functions: [SOUNDEX], outputs: {s: [a.x]}, problem: "it calls soundex()"}
- {sql: "select query_to_xml('select 1', true, true, '') as s", functions: [], outputs: {s: null}, problem: "it calls query_to_xml()"}

# What is not understood costs no other mapping
- {sql: "select id, x.lower().trim() as l from a", platform: duckdb, outputs: {id: [a.id], l: [a.x]}, problem: "x.lower() may be a call on a column"}
- {sql: "select p.lower() as l from u", platform: duckdb, functions: [], outputs: {l: null}, problem: "p.lower() may be a call on a column"}
- {sql: "select id, $2 as p from a", platform: snowflake, outputs: {id: [a.id], p: null}, problem: "`$2` reads a column by its position"}
- {sql: "select a.$2 as p from a", platform: snowflake, outputs: {p: null}, problem: by its position}
- {sql: "select id from a where #2 > 0", platform: duckdb, outputs: {id: [a.id]}, problem: by its position}
- {sql: "select id, identifier('x') as p from a", platform: snowflake, outputs: {id: [a.id], p: [a.x]}, problem: takes a name from a text}
- {sql: "select identifier('x') as p from a", platform: databricks, outputs: {p: [a.x]}, problem: takes a name from a text}
- {sql: "select x from identifier('a')", platform: snowflake, outputs: {x: null}, problem: takes a name from a text}
- {sql: "select id, max(columns('x|y')) from a", platform: duckdb, outputs: {id: [a.id]}, problem: picks columns by a pattern}
- {sql: "select hash(*) as h from b", platform: snowflake, outputs: {h: [b.id, b.z]}, problem: a whole row}
- {sql: "select * ilike '%x%' from a", platform: snowflake, outputs: {}, problem: is not understood}
- {sql: "select date_trunc(y, x) as d from a", platform: duckdb, outputs: {d: [a.x]}, problem: the argument y}
- {sql: "select id from a where x in b", platform: sqlite, outputs: {id: [a.id]}, problem: is not understood}
- {sql: "select id from a match_recognize (order by x pattern (k) define k as y > 0)", platform: snowflake, outputs: {id: null}, problem: MATCH_RECOGNIZE}
- {sql: "select id from a changes (information => default) at (offset => -60)", platform: snowflake, outputs: {id: [a.id]}, problem: CHANGES}
- {sql: "select p from read_csv('f')", platform: duckdb, outputs: {p: null}, problem: reads a file}
- {sql: "select 1 as k; select 2 as l", outputs: {}, problem: not one statement}

# What sqlglot's tree hides or moves
- {sql: "select object_construct(x, y) as o, object_construct('x', id) as p from a", platform: snowflake, outputs: {o: [a.x, a.y], p: [a.id]}}
- {sql: "select x:k[y].id as e from a", platform: snowflake, outputs: {e: [a.x, a.y]}}
- {sql: "select percentile(x, 0.5, y + 1) as p from a", platform: spark, outputs: {p: [a.x]}, problem: the argument y}
- {sql: "select date_add(x, interval y day) as d, date_trunc(x, week(monday)) as w from a", platform: bigquery, outputs: {d: [a.x, a.y], w: [a.x]}}
- {sql: "select x + interval y day as d from a", platform: mysql, outputs: {d: [a.x, a.y]}}
- {sql: "select x + interval (y) day as d from a", platform: duckdb, outputs: {d: [a.x, a.y]}}
- {sql: "select x from (select x from my-project.s.a, `my-project.s.b`), (select 1 from a t, `p.s.b`, p-1.s.b u)", platform: bigquery, outputs: {x: [a.x]}}
- {sql: "select trunc(x, 2) as t, ids.nextval as i from a", platform: snowflake, outputs: {t: [a.x], i: []}}
- {sql: "select e from u join b on u.p = b.id lateral view explode(b.z) t as e", platform: spark, outputs: {e: [b.z]}, rows: [b.id, b.z, u.p]}
- {sql: "select x from a, unnest(y) x", platform: bigquery, outputs: {x: [a.y]}, rows: [a.y]}
- {sql: "select max(q) as p from u group by p", outputs: {p: [u.q]}, rows: [u.p]}
- {sql: 'with "A" as (select z as x from b) select x from a', platform: postgres, outputs: {x: [a.x]}, read: [b.z]}
- {sql: "with y + 1 as k select x from a where k > 0", platform: clickhouse, outputs: {x: [a.x]}, rows: [a.y]}
- {sql: "select x from a order by columns(*)", platform: duckdb, outputs: {x: [a.x]}, rows: [a.x]}
- {sql: "select a.tableoid as t from a", platform: postgres, outputs: {t: []}}
- {sql: "select level from u", platform: snowflake, outputs: {level: [u.level]}}
- {sql: "select list_apply(x, (lambda e: (e + y))) as l from a", platform: duckdb, outputs: {l: [a.x, a.y]}}

# Words that are no columns
- {sql: "select x from a where y operator(public.=) any (array['k']) and id operator(public.<->) 1 > 0", platform: postgres, outputs: {x: [a.x]}, rows: [a.id, a.y]}
- {sql: "select datediff(day, x, sysdate) as d, isnull(y, 0) as n from a", platform: redshift, outputs: {d: [a.x], n: [a.y]}}
- {sql: "select datepart(year, p) as d from u", platform: redshift, outputs: {d: [u.p]}}

# ClickHouse
- {sql: "select x + 1 as k, a.x as x from a join b on a.id = b.id", platform: clickhouse, outputs: {k: [a.x], x: [a.x]}, rows: [a.id, b.id]}
- {sql: "select x from a order by y with fill step 1", platform: clickhouse, outputs: {x: [a.x]}, rows: [a.y]}
- {sql: "select home.1 as h, roundBankers(id) as r from n", platform: clickhouse, outputs: {h: [n.home], r: [n.id]}}
