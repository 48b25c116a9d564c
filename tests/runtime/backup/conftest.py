import pytest


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def new_ledger(request):
    """Gives the URL of an empty database, or nothing for SQLite."""
    if request.param == "SQLite":
        return lambda: None
    return request.getfixturevalue("postgres").database
