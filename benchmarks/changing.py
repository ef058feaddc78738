"""Time plan, rebuild and erase on the claims workload, as ratios to its first load.

python benchmarks/changing.py [--claims 10000000] [--workload FOLDER]
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import duckdb
from timing import Cost, land, measure, print_header, print_row, warehouse

HERE = Path(__file__).parent.resolve()
DIRECT = '    "claims",\n    claims,\n'
QUERY = """    "claims",
    Query("owed", "SELECT *, {} AS owed FROM claims", sources=[claims]),
"""
FORMULA = "billed - paid"
CHANGES = {
    "one row in a thousand": "CASE WHEN claim_id LIKE '%000' THEN 0 ELSE billed - paid END",
    "every row": "billed - paid + 1",
}


def declare(folder: Path, formula: str) -> None:
    code = (HERE / "workload" / "project" / "assets" / "__init__.py").read_text()
    assert DIRECT in code
    code = code.replace(DIRECT, QUERY.format(formula)).replace(
        "    Fact,\n", "    Fact,\n    Query,\n"
    )
    (folder / "assets" / "__init__.py").write_text(code)


def first_load(workload: Path, folder: Path, formula: str | None = None) -> Cost:
    shutil.copytree(HERE / "workload" / "project", folder)
    land(workload / "1", folder)
    if formula:
        declare(folder, formula)
    return warehouse(folder, "load")


def show(what: str, cost: Cost, load: Cost) -> None:
    print_row(what, cost, f"{cost.seconds / load.seconds:.2f}")


def erase(workload: Path, folder: Path) -> None:
    load = first_load(workload, folder)
    show("First load", load, load)
    show("`plan`, with nothing to do", warehouse(folder, "plan"), load)
    with duckdb.connect(folder / "data" / "warehouse.duckdb", read_only=True) as db:
        query = "SELECT patient_id FROM presentation.fact_claims WHERE patient_key > 0 LIMIT 1"
        [(patient,)] = db.execute(query).fetchall()
    show("`erase`", warehouse(folder, "erase", "patient", patient, "--reason", "timing"), load)


def change(workload: Path, folder: Path) -> None:
    load = first_load(workload, folder, FORMULA)
    show("First load, with the fact behind a Query", load, load)
    for rows, formula in CHANGES.items():
        declare(folder, formula)
        for command in ("plan", "rebuild"):
            show(f"`{command}`, changing {rows}", warehouse(folder, command), load)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claims", type=int, default=10_000_000)
    parser.add_argument("--workload", type=Path, help="A folder that generate.py has filled.")
    parser.add_argument("--only", choices=["erase", "change"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if not given.workload:
            measure(
                scratch,
                sys.executable,
                HERE / "workload" / "generate.py",
                ".",
                "--claims",
                given.claims,
            )
        print_header("Command", "Time and memory", "Ratio to the first load")
        for part in (erase, change):
            if given.only in (None, part.__name__):
                part(given.workload or scratch, scratch / part.__name__)
                shutil.rmtree(scratch / part.__name__)


if __name__ == "__main__":
    main()
