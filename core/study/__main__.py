"""The simulation study without QGIS: python -m movehab.core.study FOLDER [options]."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path

from ..report.page import render
from ..report.study import study_page
from ..runtime import blas
from ..runtime.cluster import connect
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..settings import Study
from . import summary
from .run import run_study


def main() -> None:
    parser = argparse.ArgumentParser("python -m movehab.core.study", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the results; run again to resume")
    for member in fields(Study):
        kind = int if isinstance(member.default, int) else str
        parser.add_argument(
            f"--{member.name}", type=kind, default=member.default, help="default: %(default)s"
        )
    parser.add_argument("--scheduler", default="", help="a Dask scheduler that you trust")
    options = vars(parser.parse_args())
    folder = options.pop("folder")
    scheduler = options.pop("scheduler")
    settings = Study(**options)
    try:
        with connect(scheduler) as executor, blas.one_thread:
            journal = Journal(executor=executor)
            tests = run_study(settings, folder, journal)
        rates = summary.rates(tests, settings.seed)
        page = study_page(settings, tests, rates, summary.drivers(tests, journal))
        tests.to_csv(folder / "tests.csv", index=False)
        rates.to_csv(folder / "rates.csv", index=False)
        (folder / "report.html").write_text(render(page, journal), "utf-8")
    except (MoveHabError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command resumes the study.")
    print(rates.round(3).to_string(index=False), f"\nReport: {folder / 'report.html'}")


if __name__ == "__main__":
    main()
