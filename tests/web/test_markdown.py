import pytest
from hypothesis import given
from hypothesis import strategies as st

from api.web.markdown import markdown


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**One** row", "<p><strong>One</strong> row</p>"),
        ("<script>a()</script>", "<p>&lt;script&gt;a()&lt;/script&gt;</p>"),
        ("[a](javascript:a())", "<p>[a](javascript:a())</p>"),
        ("[a](data:image/png;base64,AA)", "<p>[a](data:image/png;base64,AA)</p>"),
        ("[a](//b.example)", "<p>[a](//b.example)</p>"),
        (
            "[a](https://b.example)",
            '<p><a href="https://b.example" rel="nofollow noreferrer">a</a></p>',
        ),
        (
            "![<b>](https://b.example)",
            '<p><a href="https://b.example" rel="nofollow noreferrer">&lt;b&gt;</a></p>',
        ),
        ("# Title", "<h3>Title</h3>"),
        ("|a|\n|-:|", "<table><thead><tr><th>a</th></tr></thead></table>"),
    ],
)
def test_description_is_markdown_and_nothing_more(text, html):
    assert str(markdown(text)).replace("\n", "") == html


@given(st.text("ab1 _.,-()*'`#:é", min_size=1, max_size=12))
def test_fast_path_for_plain_text_changes_nothing(text):
    in_full = markdown(f"{text.strip()}\n")  # A line end is never plain.
    assert str(markdown(text.strip())).replace("&#39;", "'").strip() == str(in_full).strip()


def test_a_datahub_mention_shows_only_its_text():
    text = "[@orders](urn:li:dataset:(a,b)) ![c](urn:li:x) [d](/e)"
    assert markdown(text) == '<p>@orders c <a href="/e" rel="nofollow noreferrer">d</a></p>\n'
