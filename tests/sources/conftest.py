"""Chunks of any size, and servers of databases and objects on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import pytest

from tests.sources import servers
from tests.sources.servers import PASSWORD
from warehouse.sources import chunks


@pytest.fixture(params=[chunks.CHUNK_BYTES, 7], ids=["whole", "in pieces"])
def any_chunk_size(request, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", request.param)


class Server:
    def __init__(self, programs, folder):
        self._programs, self.folder = programs, Path(folder)
        self._user = "nobody" if os.geteuid() == 0 else None  # The server will not run as root.
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://loader:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        login = ["-U", "loader", "-A", "password", "--pwfile=password"]
        self._run("initdb", "-D", "data", *login, "-E", "UTF8", "-N")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -F"
        self._run("pg_ctl", "-D", "data", "-o", options, "-l", "log", "-w", "start")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "stop")

    def back_up(self):
        self._run("pg_basebackup", "-D", "backup", "-d", self.url, "-c", "fast", "-N")

    def restore(self):
        self.stop()
        shutil.rmtree(self.folder / "data")
        (self.folder / "backup").rename(self.folder / "data")
        self.start()

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(
            command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )


@pytest.fixture(scope="session")
def postgres_server():
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL's server is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = Server(initdb.parent, folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture(scope="session")
def postgres_url(postgres_server):
    return postgres_server.url


@pytest.fixture(scope="session")
def mariadb_url(tmp_path_factory):
    if not servers.mariadb_program():
        pytest.skip("MariaDB's server is not installed")
    with servers.mariadb(tmp_path_factory.mktemp("mariadb"), "--default-time-zone=+05:00") as url:
        yield url


@pytest.fixture(scope="session")
def s3_variables():
    pytest.importorskip("moto")
    with servers.s3(page=4) as variables:
        yield variables


@pytest.fixture
def bucket(s3_variables, monkeypatch):
    """A new bucket, as boto3's resource."""
    import boto3

    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in s3_variables.items():
        monkeypatch.setenv(name, value)
    s3 = boto3.resource("s3", endpoint_url=s3_variables["AWS_ENDPOINT_URL"])
    return s3.create_bucket(Bucket=uuid4().hex)
