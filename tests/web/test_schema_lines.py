from hypothesis import given
from hypothesis import strategies as st

from api.web.diffs import line_diff, lines_of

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
