"""The list of routes as a page that needs no script and no other host."""

from collections import defaultdict
from html import escape

from starlette.responses import HTMLResponse, Response

from kg.model.structure import Document

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Catagraph's routes</title>
<style>
body {{ font: 15px/1.5 system-ui; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }}
td, th {{ padding: .3rem .8rem; border-top: 1px solid #ccc; text-align: left; vertical-align: top }}
summary {{ font-size: 1.2rem; cursor: pointer }}
</style>
<h1>Catagraph's routes</h1>
<p>The schemas are in <a href="openapi.json">the OpenAPI document</a>.</p>
{sections}
</html>
"""
_SECTION = """<details><summary>{tag}</summary><table>
<tr><th>Route<th>Does<th>Parameters<th>Role</tr>
{rows}
</table></details>"""
_POLICY = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"}


def routes_page(document: Document) -> Response:
    rows = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, each in operations.items():
            parameters = ", ".join(p["name"] for p in each["parameters"] if p["in"] == "query")
            cells = (
                f"{each['summary']} {each['description']}",
                parameters,
                each["x-role"] or "none",
            )
            route = f"<td><code>{method.upper()} {escape(path)}</code>"
            rows[each["tags"][0]].append(f"<tr>{route}{''.join(f'<td>{escape(c)}' for c in cells)}")
    sections = (_SECTION.format(tag=escape(tag), rows="\n".join(r)) for tag, r in rows.items())
    return HTMLResponse(_PAGE.format(sections="\n".join(sections)), headers=_POLICY)
