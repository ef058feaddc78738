"""The sample star has the same tables whether it is read from files, from S3 or from MariaDB."""

import runpy
import shutil
import sys
from dataclasses import replace
from unittest.mock import patch

import polars as pl
import pytest
import sqlalchemy as sa

from tests.harness import Site
from tests.projects import REPOSITORY
from warehouse import Database, Source


def loaded(root, settings, deliver):
    """Load the sample month by month. `settings(name)` gives more arguments for each source.

    Returns what readers see, less the columns that say which file a row came from.
    """

    def source(name, *arguments, **own):
        return Source(name, *arguments, **own | settings(name))

    def forget_sample():
        for name in [name for name in sys.modules if name.split(".")[0] == "assets"]:
            del sys.modules[name]

    site = Site(root)
    site.declare()
    forget_sample()
    with patch("warehouse.Source", source, create=True):
        site.star = replace(runpy.run_path(REPOSITORY / "assets/__init__.py")["star"], root=root)
    forget_sample()
    site.project = site.star.project
    for month in ("2025-01", "2025-02"):
        for file in REPOSITORY.glob(f"landing/*/{month}.csv"):
            deliver(file.parent.name, file)
        assert site.attempt().status == "published"
    every = "SELECT COLUMNS(lambda name: name <> 'audit_key' AND name[1] <> '_') FROM"
    names = [name for name in site.snapshot() if "audit" not in name]
    return {name: sorted(site.rows(f"{every} {name}"), key=repr) for name in names}


@pytest.fixture(scope="module")
def from_files(tmp_path_factory):
    def deliver(name, file):
        (root / "landing" / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / "landing" / name)

    root = tmp_path_factory.mktemp("files")
    tables = loaded(root, lambda name: {}, deliver)
    assert len(tables["presentation.fact_claims"]) > 1_000
    return tables


def test_from_s3(tmp_path, bucket, from_files):
    def deliver(name, file):
        bucket.upload_file(file, f"{name}/{file.name}")

    def settings(name):
        return {"location": f"s3://{bucket.name}/{name}"}

    assert loaded(tmp_path, settings, deliver) == from_files


def test_from_mariadb(tmp_path, mariadb_url, monkeypatch, from_files):
    def deliver(name, file):
        rows = pl.read_csv(file, infer_schema=False)
        columns = (sa.Column(column, sa.Text) for column in rows.columns)
        table = sa.Table(
            name, sa.MetaData(), sa.Column("n", sa.Integer, primary_key=True), *columns
        )
        with sa.create_engine(mariadb_url, poolclass=sa.NullPool).begin() as connection:
            table.create(connection, checkfirst=True)
            connection.execute(table.insert(), rows.to_dicts())

    def settings(name):
        return {"database": Database("SAMPLE_URL", table=name, cursor="n")}

    monkeypatch.setenv("SAMPLE_URL", mariadb_url)
    assert loaded(tmp_path, settings, deliver) == from_files
