"""The steward's page, a fix, a dismissal and the report, on the cluster."""

from tests.steward.pages import Client, declare, served, words_of
from tests.trino import cluster

pytestmark = cluster.needed


def test_a_steward_works_the_quarantine(site):
    declare(site, not_found="unknown")
    site.load(customers="A,Oslo", sales="S1,A,2025-01-01,x / S2,A,soon,1 / S3,Z,2025-01-01,1")
    with served(site) as address:
        client = Client(address)
        for path, given, expected in [
            ("/", {}, "2 records in quarantine"),
            ("/quarantine", {}, "1 record units is not a number"),
            ("/quarantine/records", {"search": "SOON"}, "line 3 S2 A soon 1"),
            ("/late", {}, "Z 1 under an hour"),
            ("/key", {"key": "A"}, "1 version in dim_customer"),
            ("/files", {}, "No file is pending"),
            ("/history", {}, "sales/2.csv 3 1 2"),
        ]:
            assert expected in words_of(client.get(path, **given))
        assert ",S2,A,soon,1," in client.get("/quarantine/records.csv")
        for key, form in {
            "S1": {"action": "fix", "set.units": "7"},
            "S2": {"action": "dismiss"},
        }.items():
            confirm = client.confirming(client.get("/quarantine/fix", search=key))
            status, text = client.ask(confirm, form | {"reason": "asked"})
            assert status == 303, words_of(text)
    site.expect("presentation.fact_sales", "id units \n S1 7 \n S3 1")
    assert "The star is up to date" in site.project.report.read_text()
