import html
import re

import pytest

from api.web.highlighting import highlighted_lines

MODEL = "/* a\nb */\nselect 'x', 1, \"y\" from {{ ref('t') }} {# why #}\n"


@pytest.mark.parametrize("language", ["sql", "SQL", "json", "Python", "sparql", "protobuf", "DAX"])
@pytest.mark.parametrize("text", [MODEL, "\n\t<b>'&amp;\r\n\"é", "{# {{ {%", "", "<i> " * 26_000], ids=range(5))  # fmt: skip
def test_text_stays_as_it_is_line_by_line(text, language):
    lines = highlighted_lines(text, language)
    bare = [re.sub(r'<span class="\w+">([^<]*)</span>', r"\1", str(line)) for line in lines]
    assert "<" not in "".join(bare)
    assert [*map(html.unescape, bare)] == text.split("\n")


def test_sql_and_its_jinja_are_told_apart():
    found = re.findall(r'class="(\w+)">([^<]*)', "".join(highlighted_lines(MODEL)))
    assert [(css, html.unescape(text)) for css, text in found if css != "comment"] == [
        ("keyword", "select"),
        ("string", "'x'"),
        ("number", "1"),
        ("keyword", "from"),
        ("template", "{{ ref('t') }}"),
    ]
    assert "".join(text for css, text in found if css == "comment") == "/* ab */{# why #}"
