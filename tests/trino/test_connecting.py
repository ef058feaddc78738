"""The engine's URL, its extra, and its secrets. None of this needs a cluster."""

import base64
import http.server
import shutil
import ssl
import subprocess
import sys
import threading
import traceback

import pytest

from warehouse import DeclarationError
from warehouse.engines.trino import Trino
from warehouse.problems import Problem, WrongCall

SECRET = "s3cret-word"


@pytest.mark.parametrize(
    "url",
    [
        f"trino://me:{SECRET}@host:8080/lake",
        f"trino://me:a/{SECRET}@host/lake",
        f"trino://me@host/lake?password={SECRET}",
    ],
)
def test_a_secret_in_the_url_is_refused_and_not_repeated(url):
    with pytest.raises(DeclarationError, match="WAREHOUSE_TRINO_PASSWORD") as refusal:
        Trino(url)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    "rest", ["host/lake", "me@host", "me@/lake", "me@host:x/lake", "me@host/a/b", "me@host/a?b=c"]
)
def test_a_malformed_url_is_refused(rest):
    with pytest.raises(DeclarationError, match="must look like"):
        Trino(f"trino://{rest}")


@pytest.mark.parametrize("prefix", ["Dev-1", "1a", ""])
def test_a_refused_prefix_is_told_the_characters(prefix):
    with pytest.raises(DeclarationError, match="letters, digits and underscores"):
        Trino(f"trino://me@host/lake?prefix={prefix}")


def test_the_extra_is_needed_only_to_connect(monkeypatch):
    monkeypatch.setitem(sys.modules, "trino", None)
    engine = Trino("trino://me@127.0.0.1:1/lake")
    with pytest.raises(Problem, match=r"star-warehouse\[trino\]"):
        engine.read()


class Doorman(http.server.BaseHTTPRequestHandler):
    """Turns everybody away, and is careless enough to repeat what they said."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.heard.append(self.headers["Authorization"])
        body = f"{self.headers['Authorization']} is wrong".encode()
        self.send_response(403)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the server's certificate")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with http.server.HTTPServer(("127.0.0.1", 0), Doorman) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.heard, server.certificate = [], str(certificate)
        server.engine = Trino(f"trino://me@127.0.0.1:{server.server_port}/lake")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("variable", "header"),
    [
        ("WAREHOUSE_TRINO_PASSWORD", f"Basic {base64.b64encode(f'me:{SECRET}'.encode()).decode()}"),
        ("WAREHOUSE_TRINO_TOKEN", f"Bearer {SECRET}"),
    ],
)
def test_a_secret_goes_only_to_a_trusted_server(server, monkeypatch, caplog, variable, header):
    caplog.set_level("DEBUG")
    monkeypatch.setenv(variable, SECRET)
    with pytest.raises(Problem, match="certificate"):
        server.engine.read()
    assert not server.heard
    monkeypatch.setenv("WAREHOUSE_TRINO_TLS", server.certificate)
    with pytest.raises(Problem, match="403") as refusal:
        server.engine.read()
    assert server.heard == [header]
    assert header.split()[1] not in str(refusal.value) + caplog.text


def test_a_password_goes_in_latin_1_and_is_not_repeated(server, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_TRINO_PASSWORD", "sécret")
    monkeypatch.setenv("WAREHOUSE_TRINO_TLS", server.certificate)
    with pytest.raises(Problem, match="403") as refusal:
        server.engine.read()
    login = base64.b64encode("me:sécret".encode("latin-1")).decode()
    assert server.heard == [f"Basic {login}"]
    assert login not in str(refusal.value)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("WAREHOUSE_TRINO_PASSWORD", f"{SECRET}€"),
        ("WAREHOUSE_TRINO_TOKEN", f"{SECRET}€"),
        ("WAREHOUSE_TRINO_TOKEN", f"{SECRET}\n{SECRET}"),
        ("WAREHOUSE_TRINO_TLS", "off"),
        ("WAREHOUSE_TRINO_PATIENCE", "1m"),
        ("WAREHOUSE_TRINO_RETENTION", "1week"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_shown(server, monkeypatch, tmp_path, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(WrongCall, match=f"{variable} must") as refusal:
        server.engine.begin(tmp_path)
    shown = "".join(traceback.format_exception(refusal.value))
    assert not any(part in shown for part in (SECRET, "€", "u20ac", "position"))
