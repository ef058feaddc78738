"""MariaDB and an S3 server on the loopback address, and a link to either that can be cut."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from threading import Thread

PASSWORD = "s3cr3t-word"
HOST = "127.0.0.1"


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def listening(port, *command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while True:
                assert server.poll() is None, f"{command[0]} has stopped"
                with suppress(ConnectionError), socket.create_connection((HOST, port)):
                    break
                time.sleep(0.05)
            yield
        finally:
            server.kill()


def mariadb_program():
    return shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")


@contextmanager
def mariadb(folder, *settings):
    """Yields the SQLAlchemy URL of an empty database."""
    port, setup = free_port(), folder / "setup.sql"
    common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
    common += ["--innodb-log-file-size=16M", "--innodb-flush-method=nosync"]
    subprocess.run(
        ["mariadb-install-db", *common, "--skip-test-db"], check=True, capture_output=True
    )
    setup.write_text(
        "CREATE DATABASE shop CHARACTER SET utf8mb4;\n"
        f"GRANT ALL ON *.* TO loader@'{HOST}' IDENTIFIED BY '{PASSWORD}';\n"
    )
    address = [f"--bind-address={HOST}", f"--port={port}", "--socket=socket", "--skip-name-resolve"]
    with listening(port, mariadb_program(), *common, *address, f"--init-file={setup}", *settings):
        yield f"mysql+pymysql://loader:{PASSWORD}@{HOST}:{port}/shop"


@contextmanager
def s3(page=1_000):
    """Yields the variables that lead every S3 client to the server, and to no other host."""
    port = free_port()
    server = [sys.executable, "-m", "moto.server", "-H", HOST, "-p", str(port)]
    with listening(port, "env", f"MOTO_S3_DEFAULT_MAX_KEYS={page}", *server):
        yield {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
            "AWS_ENDPOINT_URL_S3": f"http://{HOST}:{port}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }


class Link:
    """Passes connections on to a local port. It keeps what clients have sent, calls `on_request`
    with each piece of that, and drops a connection that has carried `cut_after` bytes back."""

    def __init__(self, port):
        self._port, self._door = port, socket.create_server((HOST, 0))
        self.port = self._door.getsockname()[1]
        self.sent, self.cut_after, self.on_request = [], None, lambda request: None

    def __enter__(self):
        Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._door.shutdown(socket.SHUT_RDWR)
        self._door.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._door.accept()
                server = socket.create_connection((HOST, self._port))
                Thread(target=self._pass, args=(client, server, True), daemon=True).start()
                Thread(target=self._pass, args=(server, client, False), daemon=True).start()

    def _pass(self, origin, target, is_request):
        carried = 0
        with origin, suppress(OSError):
            while piece := origin.recv(1 << 16):
                carried += len(piece)
                if is_request:
                    self.sent.append(piece)
                    self.on_request(piece)
                elif self.cut_after and carried > self.cut_after:
                    break
                target.sendall(piece)
            target.shutdown(socket.SHUT_RDWR)
