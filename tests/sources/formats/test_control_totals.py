"""A file loads only if it has the records and the sums that its sender states."""

import pytest

from tests.harness import source
from tests.sources.samples import deliver
from warehouse import ControlTotals, DeclarationError, Fact
from warehouse.log.deliveries.ledger import Ledger

TRAILER = ControlTotals(r"^T,(?P<count>\d+),(?P<amount>.+)$")
SIDECAR = ControlTotals(r"rows=(?P<count>\d+)", sidecar=".ctl")
BODY = "id,amount\na,10.50\nb,-0.25\n"


def declare(site, control, kind="money", **settings):
    sales = source("sales", f"id, amount {kind}", control=control, **settings)
    site.declare(facts=[Fact("sales", sales, key="id")])
    return site.project.landing / "sales"


def test_a_file_loads_once_its_trailer_agrees(site):
    folder = declare(site, TRAILER)
    for ending, cause in {
        "": "line 3: Its last line does not match",
        "T,3,10.25": "line 4: It has 2 records, and its control total says 3",
        "T,2,10.26": "'amount' adds up to 10.25, and its control total says 10.26",
        "c,1O\nT,3,20.25": "1 of its lines cannot be added up",
        "T,2,lots": "no number for the group 'amount'",
    }.items():
        deliver(folder, BODY + ending)
        assert cause in site.blocked()
    assert {reason for _, reason in site.events()} == {"ControlTotal"}
    deliver(folder, BODY + "T,0002,+10.250\r\n\r\n")
    site.load()
    site.expect("presentation.fact_sales", "id amount \n a 10.5 \n b -0.25")


def test_rejected_records_count_and_are_replayed_from_their_text(site):
    path = deliver(declare(site, TRAILER), BODY + "c,1.005\nT,3,11.255")
    site.load()
    assert site.events() == [(4, "WrongType")]
    path.unlink()
    declare(site, TRAILER, round=["amount"])
    site.load({"replay": ()})
    assert site.value("SELECT count(*) FROM presentation.fact_sales") == 3


def test_the_totals_are_read_as_the_files_own_numbers(site):
    folder = declare(site, TRAILER, "float", decimal=",")
    deliver(folder, "id;amount\na;0,1\nb;1.000,2\nT,2,1.000,3000000000001")
    assert site.load().status == "published"


@pytest.mark.parametrize("name", ["1.ctl", "1.csv.ctl"])
def test_a_file_waits_for_its_sidecar(site, name):
    folder = declare(site, SIDECAR, files="*.csv")
    deliver(folder, BODY)
    assert site.load().files == 0
    [warning] = Ledger.read(site.project, None).folder("sales").warnings()
    assert warning.startswith("sales/1.csv waits for the .ctl file")
    deliver(folder, "file=1.csv\nrows=3\n", name)
    assert "It has 2 records" in site.blocked()
    deliver(folder, "file=1.csv\nrows=2\n", name)
    assert site.load().files == 1
    (folder / name).unlink()
    assert site.load().status == "nothing new"


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("T,(", "not a regular"), (r"T,(\d+)", "named group"), ("(?P<amont>.*)", "mean 'amount'")],
)
def test_a_pattern_that_cannot_work_is_refused(pattern, message):
    with pytest.raises(DeclarationError, match=message):
        source("sales", "id, amount money", control=ControlTotals(pattern))
