"""No message of the library sends the reader of a page to a terminal."""

import ast
import re

import pytest

from api.web.refusals import for_page
from tests.builders import ROOT

COMMAND = re.compile(r"catagraph [a-z]|(?<![\w-])--[a-z]{2}|\b[Rr]un: (?:[a-z]{2})")
REACH_A_PAGE = "connectors formats governance graph model operations registry search write"


def messages(file):
    """The strings of a file that are no documentation, with X for each value in them."""
    tree = ast.parse(file.read_text("utf-8"))
    inner = set()
    for node in ast.walk(tree):
        is_doc = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Doc"
        if is_doc or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            inner.update(ast.walk(node))
        elif isinstance(node, ast.JoinedStr) and node not in inner:
            inner.update(node.values)
            yield "".join(str(e.value) if isinstance(e, ast.Constant) else "X" for e in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in inner:
            yield node.value


def test_no_message_keeps_its_command_or_option():
    files = [f for each in REACH_A_PAGE.split() for f in (ROOT / "kg" / each).rglob("*.py")]
    found = [text for file in files for text in messages(file) if COMMAND.search(text)]
    whole = [text for text in found if re.search(r"\w\. [A-Z]", text)]
    whole.remove("Give --shapes or --standard. A standard can hold your shapes.")  # Of `validate`.
    assert len(whole) > 25
    assert [said for said in map(for_page, whole) if COMMAND.search(said)] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (
            "It is no table. If it has only moved, run: catagraph sources remove crawl:a/b",
            "It is no table. If it has only moved, remove the source crawl:a/b under Admin, Sources.",
        ),
        (
            "the manifest names no adapter. Give --service.",
            "the manifest names no adapter. Enter a service under Options.",
        ),
        (
            "The graph links to an entity that is gone. Run: catagraph verify",
            "The graph links to an entity that is gone. Whoever runs the server can verify the "
            "catalog.",
        ),
        (
            "It is lost. Crawl with --full. Then wait.",
            "It is lost. Ask whoever runs the server. Then wait.",
        ),
        ('No table is named "a--source". Check it.', 'No table is named "a--source". Check it.'),
    ],
)
def test_a_cure_is_in_the_words_of_the_pages(message, shown):
    assert for_page(message) == shown
