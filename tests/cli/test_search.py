import sys

from api.cli.queries import commands
from kg import Catalog
from tests.builders import entity, load


def test_a_hit_starts_with_its_marked_name_on_a_terminal_and_its_type_in_a_pipe(
    tmp_path, capsys, monkeypatch
):
    with Catalog.open(tmp_path) as catalog:
        chart = entity("chart", "bi.89f3", displayName="Monthly orders", description="All orders")
        load(catalog, [chart, entity("dashboardService", "bi", displayName="Reports")])

    def lines(*options):
        commands.main(["search", "ordrs", *options, "--data", str(tmp_path)], standalone_mode=False)
        return capsys.readouterr().out.splitlines()

    assert lines() == ['chart  bi.89f3  "Monthly orders"; All orders', "1 hit."]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    bold = "\x1b[1morders\x1b[0m"
    assert lines() == [f"Monthly {bold}  chart  bi.89f3", f"    All {bold}", "1 hit."]
    assert "  by service: Reports (1)" in lines("--limit", "0")
