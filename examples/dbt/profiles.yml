shop:
  target: prod
  outputs:
    prod: {type: duckdb, path: warehouse.duckdb, schema: prod}
    ci: {type: duckdb, path: warehouse.duckdb, schema: ci}
