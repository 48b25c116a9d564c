"""Sorts the tests into the quick suite and the integration suite, by the code that they reach."""

import inspect
from functools import cache
from pathlib import Path
from types import CodeType

import pytest
from hypothesis import is_hypothesis_test, settings

_SIGNS = {"integration_only", "subprocess", "unavailable"}
"""`unavailable` is called where a program or the public test data may be missing."""
_SLOW = Path(__file__).with_name("slow.txt").read_text().splitlines()
_is_quick_test_running = False


def integration_only(what):
    """Call it in a helper that starts a server or a program. Its users then get the marker."""
    if _is_quick_test_running:
        pytest.fail(
            f"This test is in the quick suite, but it starts {what}. "
            "Mark it with @pytest.mark.integration."
        )


def _names(code):
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*map(_names, inner))


def _is_of_the_tests(value):
    return (inspect.isfunction(value) or inspect.isclass(value)) and (
        (value.__module__ or "").startswith(("tests.", "benchmarks."))
    )


@cache
def _uses(helper):
    """The global names in a function or class, and the helpers of the tests among them."""
    if inspect.isclass(helper):
        names, values = set(), [*helper.__bases__, *vars(helper).values()]
    else:
        function = inspect.unwrap(getattr(getattr(helper, "hypothesis", 0), "inner_test", helper))
        names = _names(function.__code__)
        values = [function.__globals__.get(name) for name in names]
        modules = [each for each in values if inspect.ismodule(each)]
        values += [vars(module).get(name) for module in modules for name in names]
    return names, [*filter(_is_of_the_tests, values)]


@cache
def _names_reached_from(start):
    names, seen, waiting = set(), {start}, [start]
    while waiting:
        own, helpers = _uses(waiting.pop())
        names |= own
        waiting += [each for each in helpers if each not in seen]
        seen.update(helpers)
    return names


def _needs_more_than_this_process(item):
    fixtures = item._fixtureinfo.name2fixturedefs.values()  # noqa: SLF001
    starts = [item.function, *(each[-1].func for each in fixtures if each[-1].argname[0] != "_")]
    starts += item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = set().union(*map(_names_reached_from, filter(_is_of_the_tests, starts)))
    if "getfixturevalue" in names and "postgres" in item.name.lower():
        return True
    return not names.isdisjoint(_SIGNS)


def _slow(items):
    for name in _SLOW:
        cases = [each for each in items if each.nodeid.partition("[")[0] == f"tests/{name}"]
        usual = [each for each in cases if not each.get_closest_marker("full")]
        yield from usual[1:] or usual


def _limit_examples(test, most):
    usual = test._hypothesis_internal_use_settings  # noqa: SLF001
    fewer = settings(usual, max_examples=min(most, usual.max_examples))
    test._hypothesis_internal_use_settings = fewer  # noqa: SLF001


def pytest_addoption(parser):
    parser.addoption("--examples", type=int, help="the most examples for a test of Hypothesis")


@pytest.hookimpl(tryfirst=True)  # Before -m selects.
def pytest_collection_modifyitems(config, items):
    for item in _slow(items):
        item.add_marker("slow")
    for item in items:
        if _needs_more_than_this_process(item):
            item.add_marker("integration")
        if is_hypothesis_test(item.function) and (most := config.getoption("examples")):
            _limit_examples(item.function, most)


@pytest.hookimpl(tryfirst=True)  # Before any fixture starts.
def pytest_runtest_setup(item):
    global _is_quick_test_running
    is_marked = item.get_closest_marker("integration") or item.get_closest_marker("full")
    _is_quick_test_running = not is_marked and item.config.getoption("ledger") == "sqlite"
