"""A small project on disk, as a user would have it, and a view of its file as a client has."""

import shutil

import duckdb

from warehouse.sql import literal

ASSETS = """
import datetime as dt

import pandera.polars as pa

from warehouse import Dimension, Fact, Reference, Source, Warehouse


class Patients(pa.DataFrameModel):
    patient_id: str
    plan: str
    updated_at: dt.date


class Claims(pa.DataFrameModel):
    claim_id: str
    patient_id: str
    day: dt.date
    units: int


patient = Dimension(
    "patient",
    Source("patients", Patients),
    key="patient_id",
    changed_at="updated_at",
    type2=["plan"],
)
claims = Fact(
    "claims",
    Source("claims", Claims),
    key="claim_id",
    date="day",
    references=[Reference(patient, "patient_id")],
)
star = Warehouse([patient], [claims])
defs = star.definitions()
"""
HEADERS = {"patients": "patient_id,plan,updated_at", "claims": "claim_id,patient_id,day,units"}
DAYS = {
    1: {
        "patients": ["P1,gold,2025-01-01", "P2,gold,2025-01-01"],
        "claims": ["C1,P1,2025-01-02,1", "C2,P3,2025-01-02,2", "C3,P2,2025-01-05,3"],
    },
    # A late member, a late change that moves a claim, a correction and a record for quarantine.
    2: {
        "patients": ["P3,gold,2025-01-01", "P2,bronze,2025-01-04"],
        "claims": ["C1,P1,2025-01-02,9", "C4,P4,2025-01-06,4", "C5,P1,2025-01-06,many"],
    },
    "blocked": {"claims": ["C6,P1,never,1", "C7,P1,never,1"]},
}
_OF_THE_CLOCK = {"date_key", "instant", "since", "modified"}
_OF_THE_CLOCK |= {"started_at", "finished_at", "loaded_at", "decided_at"}


class Folder:
    def __init__(self, root):
        self.root, self.data = root, root / "data"
        self.database = self.data / "warehouse.duckdb"

    @classmethod
    def new(cls, root, assets=ASSETS):
        (root / "assets").mkdir(parents=True)
        (root / "assets" / "__init__.py").write_text(assets)
        return cls(root)

    def copy(self, root):
        return Folder(shutil.copytree(self.root, root))

    def land(self, day):
        for source, lines in DAYS[day].items():
            self.write(source, f"{day}.csv", lines)
        return self

    def write(self, source, name, lines):
        path = self.root / "landing" / source / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([HEADERS[source], *lines, ""]))
        return path

    def connect(self):
        connection = duckdb.connect()
        connection.execute(f"ATTACH {literal(self.database)} AS star (READ_ONLY); USE star")
        return connection

    def rows(self, query):
        with self.connect() as connection:
            return connection.execute(query).fetchall()

    def contents(self):
        """Every row of every table, less the columns that say when it was loaded."""
        if not self.database.exists():
            return None
        with self.connect() as connection:
            tables = connection.execute(
                """
                SELECT schema_name || '.' || table_name, list(column_name ORDER BY column_index)
                FROM duckdb_columns() WHERE table_oid IN (SELECT table_oid FROM duckdb_tables())
                AND database_name = 'star' AND table_name <> 'log_part' GROUP BY 1
                """
            ).fetchall()
            found = {}
            for table, columns in tables:
                kept = ", ".join(f'"{c}"' for c in columns if c not in _OF_THE_CLOCK)
                rows = connection.execute(f"SELECT {kept} FROM {table}").fetchall()
                found[table] = sorted(rows, key=repr)
            return found

    def leftovers(self):
        expected = {"warehouse.duckdb", "log", "dagster", "report.html", ".cache", ".lock"}
        return sorted(path.name for path in self.data.iterdir() if path.name not in expected)
