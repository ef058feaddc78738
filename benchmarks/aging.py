"""Compare a warehouse built by daily loads with one that took the same files at once.

    python benchmarks/aging.py [--days 365] [--claims 3000] [--keep FOLDER]

Each day brings new claims, corrections to earlier ones, a few bad records, patients who change
or enrol, and claims whose patient enrols some days later. Exits with 1 if the next day's load
is over 1.5 times as slow, or the file over 1.5 times as large.
"""

import argparse
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path

import pandera.polars as pa
import polars as pl

from warehouse import Dimension, Fact, Reference, Source, Warehouse, seven_rules
from warehouse.engines import choose_engine
from warehouse.pipeline.load import Load
from warehouse.quality.batch import Options

LIMIT = 1.5
TIMED_DAYS = 7
FIRST_DAY = date(2024, 1, 1)
HEADERS = {
    "patients": "patient_id,email,state,plan,updated_at",
    "claims": "claim_id,patient_id,service_date,units,billed",
}


def declare(root: Path) -> Warehouse:
    patients = {name: pa.Column(str) for name in ("patient_id", "email", "state", "plan")}
    patients["updated_at"] = pa.Column(datetime)
    claims = {
        "claim_id": pa.Column(str),
        "patient_id": pa.Column(str),
        "service_date": pa.Column(date),
        "units": pa.Column(int, pa.Check.ge(1)),
        "billed": pa.Column(pl.Decimal(12, 2)),
    }
    patient = Dimension(
        "patient",
        Source("patients", pa.DataFrameSchema(patients)),
        key="patient_id",
        changed_at="updated_at",
        type2=["state", "plan"],
    )
    fact = Fact(
        "claims",
        Source("claims", pa.DataFrameSchema(claims)),
        key="claim_id",
        date="service_date",
        references=[Reference(patient, "patient_id")],
        rules=seven_rules("billed"),
    )
    return Warehouse([patient], [fact], root=root)


def deliveries(claims: int) -> Iterator[tuple[date, dict[str, list[str]]]]:
    """Each day's lines for each source, without end."""
    chance = random.Random(1)
    enrolled, joining, day = 0, max(1, claims // 50), FIRST_DAY
    patient_of: list[int] = []

    def patient(number: int, at: date) -> str:
        state, plan = chance.choice(["CA", "NY", "TX"]), chance.choice(["bronze", "gold"])
        return f"P{number:07},m{chance.getrandbits(32):x}@example.org,{state},{plan},{at} 00:00:00"

    def claim(number: int) -> str:
        served = FIRST_DAY + timedelta(number // claims)
        units = 0 if chance.random() < 0.002 else chance.randint(1, 9)
        return (
            f"C{number:09},P{patient_of[number]:07},{served},{units},{chance.uniform(9, 900):.2f}"
        )

    while True:
        changed = chance.sample(range(enrolled), min(enrolled, claims // 20))
        new = range(enrolled, enrolled + (joining if enrolled else 10 * claims))
        patients = [patient(n, day - timedelta(chance.choice([0, 0, 0, 9]))) for n in changed]
        patients += [patient(n, day) for n in new]
        enrolled, known = new.stop, len(patient_of)
        recent = range(max(0, known - 90 * claims), known)
        corrected = {*chance.sample(recent, min(known, claims // 50))}
        corrected |= {*chance.sample(range(known), min(known, claims // 500))}
        patient_of += [
            enrolled + chance.randrange(5 * joining)
            if chance.random() < 0.01
            else chance.randrange(enrolled)
            for _ in range(claims)
        ]
        numbers = [*sorted(corrected), *range(known, known + claims)]
        yield day, {"patients": patients, "claims": list(map(claim, numbers))}
        day += timedelta(1)


def land(star: Warehouse, day: date, files: dict[str, list[str]]) -> None:
    for source, lines in files.items():
        folder = star.project.landing / source
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{day}.csv").write_text("\n".join([HEADERS[source], *lines, ""]))


def load(star: Warehouse, day: date) -> float:
    """Load on the morning after a day, and return the seconds that it took."""
    options = Options(now=datetime.combine(day + timedelta(1), datetime.min.time()))
    engine, start = choose_engine(None, star.project.database), time.perf_counter()
    with Load(star, star.project, engine, options) as running:
        outcome = running.run()
    if outcome.status != "published":
        sys.exit(f"{day}: {outcome.status}: {outcome.reasons}")
    return time.perf_counter() - start


def megabytes(star: Warehouse) -> float:
    return star.project.database.stat().st_size / 1e6


def compare(folder: Path, days: int, claims: int) -> bool:
    aged, fresh = declare(folder / "aged"), declare(folder / "fresh")
    coming = deliveries(claims)
    for number, (day, files) in zip(range(1, days + 1), coming, strict=False):
        land(aged, day, files)
        seconds = load(aged, day)
        if number % 30 == 0:
            print(f"day {number}: {seconds:.2f} s, {megabytes(aged):.1f} MB", flush=True)
    shutil.copytree(aged.project.landing, fresh.project.landing)
    load(fresh, day)
    sizes = megabytes(aged), megabytes(fresh)
    timings: dict[Warehouse, list[float]] = {aged: [], fresh: []}
    for _, (day, files) in zip(range(TIMED_DAYS), coming, strict=False):
        for star, taken in timings.items():
            land(star, day, files)
            taken.append(load(star, day))
    figures = {
        "file, MB": sizes,
        "next day's load, s": [taken[0] for taken in timings.values()],
        f"median of {TIMED_DAYS} days, s": [statistics.median(t) for t in timings.values()],
    }
    print(f"\n{'':24}{f'{days} loads':>12}{'one load':>12}{'ratio':>8}")
    for label, (old, new) in figures.items():
        print(f"{label:24}{old:12.2f}{new:12.2f}{old / new:8.2f}")
    return all(old <= LIMIT * new for old, new in figures.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--claims", type=int, default=3000, help="new claims a day")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave both projects")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if compare(asked.keep or Path(scratch), asked.days, asked.claims) else 1)


if __name__ == "__main__":
    main()
