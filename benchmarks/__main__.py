"""Runs each case beside its baseline, and prints the table that docs/performance.md holds.

Run it on an idle machine, with 20 GB free for the largest size.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import impact, loading, plain_pipeline, policies, report, serving


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, nargs="+", default=[2000, 20_000, 200_000])
    parser.add_argument("--calls", type=int, default=1000, help="of each quick kind, over HTTP")
    parser.add_argument("--plot", type=Path, help="an SVG file to draw the ratios in")
    options = parser.parse_args(arguments)
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        sizes = sorted(options.tables)
        for smaller, tables in zip([None, *sizes], sizes, strict=False):
            folder = Path(scratch) / str(tables)
            folder.mkdir()
            figures[tables] = {}
            for measure in (plain_pipeline.measure, loading.measure, impact.measure):
                figures[tables] |= measure(folder, tables)
            figures[tables] |= serving.measure(folder, tables, options.calls, smaller)
            figures[tables] |= policies.measure(folder, tables, options.calls)
            print(tables, figures[tables], file=sys.stderr, flush=True)
    print(report.tables(figures))
    if options.plot:
        report.plot(figures, options.plot)


if __name__ == "__main__":
    main()
