"""Helpers that call OpenMetadata's routes for tables."""

from urllib.parse import quote


def op(name, path, value=None):
    return {"op": name, "path": path} | ({} if value is None else {"value": value})


def label(name):
    return {"tagFQN": name, "source": "Classification", "labelType": "Manual", "state": "Confirmed"}


class Api:
    def __init__(self, http, service):
        self.http, self.service, self.schema = http, service, f"{service}.db.main"

    def ok(self, method, path, body=None, **more):
        return self.http.ok(method, f"/api/v1/{path}", body, **more)

    def fails(self, status, method, path, body=None, **more):
        return self.http.fails(status, method, f"/api/v1/{path}", body, **more)

    def request(self, name, *columns, **fields):
        listed = [{"name": c, "dataType": "INT"} if isinstance(c, str) else c for c in columns]
        return {"name": name, "databaseSchema": self.schema, "columns": listed, **fields}

    def put(self, name, *columns, **fields):
        return self.ok("PUT", "tables", self.request(name, *columns, **fields))

    def path(self, name):
        return f"tables/name/{quote(f'{self.schema}.{name}', safe='')}"

    def get(self, name, **params):
        return self.ok("GET", self.path(name), **params)

    def patch(self, name, *operations, **more):
        return self.ok("PATCH", self.path(name), list(operations), **more)

    def page(self, **params):
        return self.ok("GET", "tables", **{"databaseSchema": self.schema} | params)

    def listed(self, **params):
        return [table["name"] for table in self.page(limit=1000, **params)["data"]]

    def delete_stale(self, *seen, **more):
        body = {
            "scopeFqn": self.schema,
            "scopeEntityType": "databaseSchema",
            "seenFqns": [f"{self.schema}.{n}" for n in seen],
        }
        result = self.ok("DELETE", "tables/deleteStale", body | more)
        return [row["request"].rpartition(".")[2] for row in result["successRequest"]]
