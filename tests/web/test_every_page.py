"""What holds for every page: it speaks a user's words, and it fits a phone."""

import re
from html.parser import HTMLParser

import pytest

from tests.web import sample
from tests.web.sample import kind_of

RAW = re.compile(
    r"""\b[a-z]+[A-Z]\w*                      # glossaryTerm, dataTypeDisplay
    | \bmlmodel\b | Folded\ into\ counts
    | \b[A-Z]+_[A-Z_]+\b                      # PRIMARY_KEY
    | \b(?:MaterializedView|BusinessUnit|BoxPlot)\b
    | \b\d{8,}\b                              # milliseconds and bytes
    | \b[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f-]{22} # a GUID
    | b2fd91\.                                # a user's id
    | \b(?:table|team|user|domain|topic|dashboard):(?!NAME)\w
    """,
    re.VERBOSE,
)
FOR_PROGRAMMERS = ("/docs", "/ontology")
"""Their subject is the names that programs use."""
SMALL_CONTROLS = """() => [...document.querySelectorAll(
    "button, .button, input, select, summary, nav a, header.top a")]
  .map((each) => (each.matches("[type=checkbox], [type=radio]") && each.closest("label")) || each)
  .filter((each) => each.checkVisibility() && each.getBoundingClientRect().height < 43.5)
  .map((each) => "too small to touch: " + each.outerHTML.replace(/<svg.*?svg>/g, "").slice(0, 120))
"""


class Prose(HTMLParser):
    """The text of a page, without code, and without what a form's field holds."""

    VERBATIM = ("code", "pre", "textarea", "script", "style")

    def __init__(self, page):
        super().__init__()
        self.text, self._depth = "", 0
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self._depth += tag in self.VERBATIM
        self.text += " " * (tag not in ("wbr", "mark"))

    def handle_endtag(self, tag):
        self._depth -= tag in self.VERBATIM
        self.text += " " * (tag != "mark")

    def handle_data(self, data):
        self.text += "" if self._depth else data


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    server, token = sample.served(tmp_path_factory.mktemp("sample") / "data")
    with server:
        yield server, token, dict(sample.pages(server.client(token)))


def test_the_walk_reaches_every_part_and_no_link_is_broken(site):
    *_, pages = site
    tabs = {f"/entity/*/{tab}" for tab in ("lineage", "impact", "usage", "history", "sources")}
    others = {"/proposals/*", "/audit", "/admin/webhooks", "/subjects/payments-value", "/inbox"}
    assert tabs | others | {"/entity/*/edit", "/new/glossaryTerm"} <= {*map(kind_of, pages)}
    assert [address for address, page in pages.items() if page.is_error] == ["/no-such-page"]


def test_no_page_shows_an_internal_word_or_a_raw_value(site):
    *_, pages = site
    found = {}
    for address, page in pages.items():
        if not address.startswith(FOR_PROGRAMMERS):
            text = " ".join(Prose(page.text).text.split())
            for raw in RAW.finditer(text):
                around = text[max(0, raw.start() - 40) : raw.end() + 20]
                found.setdefault(f"{kind_of(address)}: {raw[0]}", around)
    assert not found, "\n".join(f"{place} in: {around}" for place, around in found.items())


def test_every_kind_of_page_fits_a_phone(site, visit_as, a11y_problems):
    server, token, pages = site
    page = visit_as(server, token, "/", viewport={"width": 390, "height": 800}, color_scheme="dark")
    fullest = sorted((a for a in pages if pages[a].is_success), key=lambda a: len(pages[a].text))
    found = []
    for kind, address in {kind_of(each): each for each in fullest}.items():
        page.goto(address)
        found += [
            f"{kind}: {each}" for each in a11y_problems(page) + page.evaluate(SMALL_CONTROLS)[:3]
        ]
    assert not found, "\n".join(found)
    page.get_by_role("button", name="Menu").click()
    assert a11y_problems(page) + page.evaluate(SMALL_CONTROLS) == []
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Registry").click()
    page.wait_for_url("**/subjects")
