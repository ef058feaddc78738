"""Load the claims workload beside the dbt peer, and print time and peak memory as ratios.

python benchmarks/claims.py [--claims 1000000 10000000] [--alone 50000000] [--runs 3] [--seed N]
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from timing import PROGRAMS, Cost, land, measure, middle, print_header, print_row, warehouse

HERE = Path(__file__).parent.resolve()
COPY = """
import duckdb
with duckdb.connect("copy.duckdb") as db:
    db.execute("CREATE TABLE claims AS FROM read_csv('landing/claims/1.csv', sample_size = 200000)")
"""
CAPPED = "prlimit", "--data=4000000000"
"""The kernel refuses a process more than this, whether or not it touches what it asks for."""
ANSWER = "SELECT count(*), sum(billed) FROM {}.fact_claims"

Costs = dict[str, Cost]


def install_peer() -> Path:
    home = Path.home() / ".cache" / "star-warehouse" / "dbt"
    if not (home / "bin" / "dbt").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run(
            [home / "bin" / "pip", "install", "-q", "dbt-core<1.12", "dbt-duckdb"], check=True
        )
    return home / "bin" / "dbt"


@contextmanager
def project(scratch: Path) -> Iterator[Path]:
    folder = shutil.copytree(HERE / "workload" / "project", scratch / "project")
    yield folder
    shutil.rmtree(folder)


def answer(file: Path, schema: str) -> object:
    with duckdb.connect(file, read_only=True) as db:
        return db.execute(ANSWER.format(schema)).fetchall()


def run_ours(scratch: Path) -> tuple[Costs, object]:
    costs = {}
    with project(scratch) as folder:
        for delivery in "12":
            land(scratch / delivery, folder)
            costs[f"ours {delivery}"] = measure(folder, *CAPPED, PROGRAMS / "warehouse", "load")
        for command in ("load", "status", "errors"):
            costs[command] = warehouse(folder, command)
        return costs, answer(folder / "data" / "warehouse.duckdb", "presentation")


def run_peer(scratch: Path, dbt: Path) -> tuple[Costs, object]:
    costs = {}
    with project(scratch) as folder:
        places = ["--project-dir", HERE / "dbt", "--profiles-dir", HERE / "dbt"]
        places += ["--target-path", folder / "target", "--log-path", folder / "logs"]
        for delivery in "12":
            land(scratch / delivery, folder)
            where = {
                "PEER_DATABASE": "peer.duckdb",
                "PEER_LANDING": "landing",
                "PEER_DELIVERY": delivery,
            }
            costs[f"peer {delivery}"] = measure(folder, dbt, "build", *places, **where)
        return costs, answer(folder / "peer.duckdb", "main")


def run_others(scratch: Path) -> Costs:
    costs = {}
    with project(scratch) as folder:
        materialize = [
            PROGRAMS / "dagster",
            "asset",
            "materialize",
            "-m",
            "assets",
            "--select",
            "*",
        ]
        for delivery in "12":
            land(scratch / delivery, folder)
            costs[f"dagster {delivery}"] = measure(folder, *materialize)
        costs["copy"] = measure(folder, sys.executable, "-c", COPY)
    return costs


def compare(claims: int, seed: int, runs: int, dbt: Path | None) -> Costs:
    """The median of alternating runs; with no peer, ours alone."""
    seen = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        measure(
            scratch,
            sys.executable,
            HERE / "workload" / "generate.py",
            ".",
            "--claims",
            claims,
            "--seed",
            seed,
        )
        for _ in range(runs):
            costs, ours = run_ours(scratch)
            if dbt:
                peer, theirs = run_peer(scratch, dbt)
                assert ours == theirs, f"The two stars differ: {ours} and {theirs}"
                costs |= peer | run_others(scratch)
            for what, cost in costs.items():
                seen[what].append(cost)
    return {what: middle(costs) for what, costs in seen.items()}


def report(results: dict[int, Costs]) -> None:
    print_header(
        "Claims",
        "Delivery",
        "`warehouse load`",
        "dbt",
        "Speed",
        "Memory",
        "`dagster asset materialize`",
    )
    compared = {claims: costs for claims, costs in results.items() if "peer 1" in costs}
    for claims, costs in compared.items():
        for delivery in "12":
            ours, peer, dagster = (
                costs[f"{who} {delivery}"] for who in ("ours", "peer", "dagster")
            )
            ratios = f"{peer.seconds / ours.seconds:.2f}x", f"{ours.megabytes / peer.megabytes:.2f}"
            print_row(
                f"{claims:,}",
                delivery,
                ours,
                peer,
                *ratios,
                f"{dagster.seconds - ours.seconds:+.1f} s",
            )
    base = max(compared)
    per_row = results[base]["ours 1"].seconds / base
    print_header(
        "Claims",
        "Delivery 1",
        f"Time per row, to {base:,}",
        "To an unchecked copy",
        "Nothing new",
        "`status`",
        "`errors`",
    )
    for claims, costs in results.items():
        ours = costs["ours 1"]
        to_copy = f"{ours.seconds / costs['copy'].seconds:.2f}" if "copy" in costs else "-"
        quick = (f"{costs[command].seconds:.2f} s" for command in ("load", "status", "errors"))
        print_row(f"{claims:,}", ours, f"{ours.seconds / claims / per_row:.2f}", to_copy, *quick)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claims", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument(
        "--alone", type=int, nargs="*", default=[50_000_000], help="once, without the peer"
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=random.randrange(1, 1_000_000))
    parser.add_argument("--dbt", type=Path, help="by default it is installed under ~/.cache")
    args = parser.parse_args()
    print(f"Seed {args.seed}, median of {args.runs} runs.")
    dbt = args.dbt or install_peer()
    results = {claims: compare(claims, args.seed, args.runs, dbt) for claims in args.claims}
    report(results | {claims: compare(claims, args.seed, 1, None) for claims in args.alone})
