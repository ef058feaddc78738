"""Mirror the claims workload into PostgreSQL, beside a bare COPY with the same keys.

python benchmarks/mirror.py [--claims 10000000] [--workload FOLDER] [--rollback]

It starts a PostgreSQL of its own on the loopback address, with the default settings. The bare COPY
reads CSV files that are written beforehand, and adds the keys after the rows.
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from claims import HERE, project
from timing import land, measure, print_header, print_row, warehouse

SERVER = max(Path("/usr/lib/postgresql").glob("*/bin"))
# Only the update is timed, since the load that it follows has paid for the imports.
UPDATE = """
import dataclasses, pathlib, time
from assets import star
from warehouse import Mirror
from warehouse.engines import choose_engine
from warehouse.mirrors import catch_up
star = dataclasses.replace(star, mirrors=[Mirror("BI_URL")])
started = time.perf_counter()
catch_up(star, star.project, choose_engine(None, star.project.database))
pathlib.Path("seconds").write_text(str(time.perf_counter() - started))
"""


@contextmanager
def postgres() -> Iterator[str]:
    """Yields the server's URL, without a database."""
    user = "nobody" if os.geteuid() == 0 else None  # The server will not run as root.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program: str, *words: str) -> None:
            command = [SERVER / program, "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "loader", "-A", "trust", "-E", "UTF8", "-N")
        run("pg_ctl", "-o", f"-h 127.0.0.1 -p {port} -k ''", "-l", "log", "-w", "start")
        try:
            yield f"postgresql://loader@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def output_of(program: str, *words: str) -> str:
    return subprocess.check_output([SERVER / program, *words], text=True)


def update(folder: Path, url: str) -> float:
    output_of("psql", url, "-c", "CHECKPOINT")
    measure(folder, sys.executable, "-c", UPDATE, BI_URL=url)
    return float((folder / "seconds").read_text())


def bare_copy(folder: Path, mirror: str, url: str) -> float:
    """The mirror's own tables and keys in `presentation`, with as much memory to build them."""
    tables, keys = (
        output_of("pg_dump", mirror, "-n", "presentation", f"--section={section}-data")
        for section in ("pre", "post")
    )
    copies = []
    with duckdb.connect(folder / "data" / "warehouse.duckdb", read_only=True) as db:
        listed = "SELECT table_name FROM information_schema.tables WHERE table_schema = ?"
        for (name,) in db.execute(listed, ["presentation"]).fetchall():
            db.execute(f"COPY presentation.{name} TO '{folder / name}.csv' (HEADER false)")
            copies.append(f"\\copy presentation.{name} FROM '{name}.csv' CSV")
    memory = "SET maintenance_work_mem = '256MB'; SET work_mem = '64MB';"
    (folder / "copy.sql").write_text("\n".join([memory, tables, *copies, keys]))
    output_of("psql", url, "-c", "CHECKPOINT")
    psql = SERVER / "psql", url, "-1", "-v", "ON_ERROR_STOP=1", "-f", "copy.sql"
    return measure(folder, *psql).seconds


def main(given: argparse.Namespace, scratch: Path) -> None:
    workload = given.workload or scratch
    if not given.workload:
        generate = HERE / "workload" / "generate.py"
        measure(scratch, sys.executable, generate, ".", "--claims", given.claims)
    with postgres() as server, project(scratch) as folder:
        mirror, bare = f"{server}/mirror", f"{server}/bare"
        for name in ("mirror", "bare"):
            output_of("psql", f"{server}/postgres", "-c", f"CREATE DATABASE {name}")
        land(workload / "1", folder)
        warehouse(folder, "load")
        print_header("Work", "Time")
        print_row("First mirroring", f"{(first := update(folder, mirror)):.1f} s")
        copy = bare_copy(folder, mirror, bare)
        print_row("Bare COPY", f"{copy:.1f} s; the mirror takes {first / copy:.2f} times that")
        land(workload / "2", folder)
        warehouse(folder, "load")
        print_row("The next day", f"{update(folder, mirror):.1f} s")
        print_row("Nothing new", f"{update(folder, mirror):.1f} s")
        if given.rollback:
            warehouse(folder, "rollback")
            print_row("After a rollback", f"{update(folder, mirror):.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claims", type=int, default=10_000_000)
    parser.add_argument("--workload", type=Path, help="one that workload/generate.py has written")
    parser.add_argument("--rollback", action="store_true", help="also time the update after one")
    with tempfile.TemporaryDirectory() as name:
        main(parser.parse_args(), Path(name))
