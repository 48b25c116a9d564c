import pytest
from hypothesis import given
from hypothesis import strategies as st

from api.web.diffs import line_diff, lines_of, readable
from api.web.fields import label
from kg import Difference

LINES = st.lists(st.sampled_from("aaaaaabc"), max_size=30)


@given(LINES, LINES)
def test_difference_leads_from_the_old_lines_to_the_new(old, new):
    found = line_diff("\n".join(old), "\n".join(new))
    made = [
        line
        for number, line in enumerate(old, 1)
        if not any(f.mark == "-" and f.old == number for f in found)
    ]
    for line in (each for each in found if each.mark == "+"):
        made.insert(line.new - 1, line.text)
    assert made == new
    assert all(old[f.old - 1] == new[f.new - 1] == f.text for f in found if not f.mark)


def test_lines_far_from_a_change_are_folded():
    old = [f"line {n}" for n in range(20)]
    found = line_diff("\n".join(old), "\n".join([*old[:10], "new", *old[10:]]))
    assert [f.text for f in found] == [
        "7 unchanged lines",
        *old[7:10],
        "new",
        *old[10:13],
        "7 unchanged lines",
    ]


def test_json_is_laid_out_with_its_numbers_as_written():
    assert lines_of('{"a":1.10,"é":1e400}') == ["{", '  "a": 1.10,', '  "é": 1e400', "}"]


@given(*[st.lists(st.text("ab ", min_size=1, max_size=6), max_size=20)] * 2)
def test_folds_and_marked_words_lose_no_text(old, new):
    found = line_diff("\n".join(old), "\n".join(new))
    for side, lines in (("-", old), ("+", new)):
        kept = [f for f in found if f.mark in ("", "…", side)]
        assert [text for f in kept for text in f.folded or [f.text]] == lines * (old != new)
    assert all("".join(text for _, text in f.pieces) == f.text for f in found if f.pieces)


def one(old, new, field="f"):
    return readable([Difference(field, old, new)], "topic")[0]


@pytest.mark.parametrize(
    ("field", "old", "new", "pieces"),
    [
        ("f", "net of tax", "gross of tax", [("-", "net"), ("+", "gross"), ("", " of tax")]),
        ("f", "a b of taxes", "c d of taxes", [("-", "a b"), ("+", "c d"), ("", " of taxes")]),
        ("f", None, "New", [("+", "New")]),
        ("f", 1, 2, [("-", "1"), ("", " "), ("+", "2")]),
        ("f", False, True, [("-", "no"), ("", " "), ("+", "yes")]),
        ("retentionTime", -1, 604800000, [("-", "for ever"), ("", " "), ("+", "7 days")]),
        ("extension.size", None, 2048, [("+", "2048")]),
        ("size", 2**30, 2**30 + 1, [("-", "1073741824"), ("", " "), ("+", "1073741825")]),
    ],
)
def test_difference_shows_what_came_and_went(field, old, new, pieces):
    assert one(old, new, field).pieces == pieces


def test_list_shows_its_members_or_says_what_else_changed():
    def members(old, new):
        return [(mark, each.text) for mark, each in one(old, new).members]

    a, b = {"tagFQN": "A"}, {"tagFQN": "B"}
    assert members([a], [a, b]) == [("+", "B")]
    assert members([a], [a | {"state": "Suggested"}])[1] == ("+", "Tag: A; State: Suggested")
    assert one([a, b], [b, a]).note == "The order changed."
    assert one("a\nb", "a\nb\n").note == "Only white space changed."


@pytest.mark.parametrize(
    ("route", "words"),
    [
        ("columns/firstName/dataTypeDisplay", ("Full data type", "Column", "firstName")),
        ("columns/columns/children/tags/tags", ("Tags", "Column", "columns.tags")),
        ("messageSchema/schemaFields/id/description", ("Description", "Field", "id")),
        ("dataModel/rawSql", ("SQL as written", "", "")),
        ("topicConfig/retention.ms", ("retention.ms", "Topic config", "")),
        ("-owners", ("Owners", "", "")),
    ],
)
def test_field_is_named_in_words_and_a_users_names_stay_as_written(route, words):
    assert label(tuple(route.split("/"))) == words
