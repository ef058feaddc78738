"""What the page's server answers, and to whom."""

import csv
import io
import re
import subprocess
import sys
from urllib.parse import urlencode

import pytest

from tests.projects import Folder
from tests.steward.pages import Client, declare, sales, served, words_of


@pytest.fixture
def client(site):
    declare(site)
    with served(site) as address:
        yield Client(address)


def test_only_its_own_page_with_the_token_may_read_or_act(site, client):
    site.deliver("sales", sales(1))
    skip = client.confirming(client.get("/files"))
    assert "frame-ancestors 'none'" in client.response.getheader("Content-Security-Policy")
    assert not client.response.getheader("Set-Cookie")
    form = {"action": "skip", "reason": "early"}
    refused = [
        client.ask("/files?"),
        client.ask("/files?token=wr%C3%B6ng"),
        client.ask("/files", Host="shop.example"),
        client.ask(skip.partition("&token")[0], form),
        client.ask(skip, form, Origin="http://shop.example"),
        client.ask(skip, form, Origin="null"),
        client.ask(skip, form, Sec_Fetch_Site="same-site"),
    ]
    assert [status for status, _ in refused] == [403] * 7
    assert client.ask(f"{skip}&{urlencode(form)}")[0] == 405
    assert client.ask(skip, form | {"reason": " "})[0] == 400
    assert not site.project.database.exists()
    assert client.ask(skip, form, Origin=f"http://{client.address.netloc}")[0] == 303
    assert site.rows("SELECT action, reason FROM quality.decision") == [("skip", "early")]
    assert client.ask(f"/quarantine/records?page=x&{client.address.query}")[0] == 400


def test_an_action_on_what_has_changed_since_the_page_was_drawn_is_refused(site, client):
    site.load(sales=sales(0, 2))
    site.deliver("sales", sales(1), "next.csv")
    pages = {"dismiss": client.get("/quarantine/records"), "skip": client.get("/files")}
    site.attempt()
    site.deliver("sales", sales(2), "next.csv")
    for action, page in [*pages.items(), ("accept", pages["skip"])]:
        status, text = client.ask(client.confirming(page), {"action": action, "reason": "junk"})
        assert status == 409 and "changed since the page was drawn" in text
    assert not site.rows("SELECT * FROM quality.decision")


def test_delivered_text_stays_text_on_every_screen_and_in_the_export(site, client):
    markup = "<script>alert(1)</script>{{7*7}}' in x"
    lines = [f"{markup},=1+1,2025-01-01,{markup}", f"S2,{markup},2025-01-01,1", f"@{markup}"]
    site.deliver("sales", lines, "<img src=x>.csv")
    site.load()
    pages = [client.get(path) for path in ("/", "/quarantine", "/history")]
    showing = [
        client.get("/late"),
        client.get("/key", key=markup),
        client.get("/quarantine/records"),
        client.get("/quarantine/fix", search="=1+1"),
    ]
    assert not any(re.search("<script|<img", page) for page in pages + showing)
    assert all(markup in words_of(page) for page in showing)
    exported = client.get("/quarantine/records.csv").removeprefix("\ufeff")
    first, second = csv.DictReader(io.StringIO(exported))
    assert (first["_line"], first["customer"], first["units"]) == ("2", "'=1+1", markup)
    assert second["_malformed"] == f"'@{markup}"


def test_the_command_prints_its_address_and_acts_only_under_the_code_that_it_read(tmp_path):
    (tmp_path / "assets.py").write_text(
        "import pandera.polars as pa\n"
        "from warehouse import Fact, Source, Warehouse\n"
        "sales = Source('sales', pa.DataFrameSchema({'n': pa.Column(int)}), error_limit=0)\n"
        "star = Warehouse(facts=[Fact('sales', sales)])\n"
    )
    (tmp_path / "landing" / "sales").mkdir(parents=True)
    (tmp_path / "landing" / "sales" / "1.csv").write_text("n\nx\ny\n")
    folder, command = Folder(tmp_path, parts=()), [sys.executable, "-m", "warehouse", "steward"]
    with subprocess.Popen(
        [*command, "--port", "0"], cwd=tmp_path, stdout=subprocess.PIPE
    ) as server:
        try:
            client = Client(server.stdout.readline().decode().split()[-1])
            assert client.address.hostname == "127.0.0.1"
            accept = client.confirming(client.get("/files"))
            assert client.ask(accept, {"action": "accept", "reason": "known"})[0] == 303
            assert "2 records of batch 1 are missing" in (tmp_path / "data/report.html").read_text()
            folder.edit("assets.py", "int", "float")
            dismiss = client.confirming(client.get("/quarantine/records"))
            status, text = client.ask(dismiss, {"action": "dismiss", "reason": "junk"})
            assert status == 409 and "code has changed" in text
        finally:
            server.terminate()
