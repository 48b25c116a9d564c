"""Sorts the tests into the quick suite and the integration suite, by the code that they reach."""

import inspect
import subprocess
from functools import cache
from types import CodeType

import pytest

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
        (value.__module__ or "").startswith("tests.")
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


def _leaves_the_process(item):
    fixtures = item._fixtureinfo.name2fixturedefs.values()  # noqa: SLF001
    starts = [item.function, *(each[-1].func for each in fixtures if each[-1].argname[0] != "_")]
    starts += item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = set().union(*map(_names_reached_from, filter(_is_of_the_tests, starts)))
    if "getfixturevalue" in names and "postgres" in item.name.lower():
        return True
    return not names.isdisjoint({integration_only.__name__, subprocess.__name__, "sync_playwright"})


@pytest.hookimpl(tryfirst=True)  # Before -m selects.
def pytest_collection_modifyitems(items):
    for item in filter(_leaves_the_process, items):
        item.add_marker("integration")


@pytest.hookimpl(tryfirst=True)  # Before any fixture starts.
def pytest_runtest_setup(item):
    global _is_quick_test_running
    is_marked = item.get_closest_marker("integration") or item.get_closest_marker("full")
    _is_quick_test_running = not is_marked and item.config.getoption("ledger") == "sqlite"
