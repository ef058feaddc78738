"""`location=`: a folder anywhere, and a bucket on a real S3 server."""

import shutil
import sys
import urllib.request
from urllib.parse import urlsplit

import fsspec
import pytest

from tests.daemon.test_ticks import Watched
from tests.harness import source
from tests.sources.connectors.test_archives import zipped
from tests.sources.samples import deliver
from tests.sources.servers import PASSWORD, Link
from warehouse import Dimension, Fact
from warehouse.orchestration import sensors
from warehouse.pipeline import upkeep
from warehouse.pipeline.load import Load
from warehouse.quality.batch import Options

TOTAL = "SELECT sum(n) FROM presentation.fact_sales"


def declare(site, location, **settings):
    sales = source("sales", "id, n int", location=location, **settings)
    site.declare(facts=[Fact("sales", sales, key="id")])


@pytest.fixture
def link(bucket, s3_variables, monkeypatch):
    """What the warehouse sends to S3 goes through this. What the test sends does not."""
    with Link(urlsplit(s3_variables["AWS_ENDPOINT_URL"]).port) as link:
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{link.port}")
        yield link


@pytest.fixture
def put(site, bucket, link):
    def put(name, records):
        body = records if isinstance(records, bytes) else f"id,n\n{records}\n"
        bucket.put_object(Key=f"in/{name}", Body=body)

    declare(site, f"s3://{bucket.name}/in")
    return put


def downloads(link):
    """The objects that were fetched since the last call."""
    paths = [piece.split()[1].decode() for piece in link.sent if piece.startswith(b"GET")]
    link.sent.clear()
    return sorted(path.partition("/in/")[2] for path in paths if "?" not in path)


def test_an_object_is_fetched_once_for_each_version(site, put, link, bucket):
    put("1.csv", "a,1")
    put("sub/2.zip", zipped(("2.csv", "id,n\nb,2")))
    for name in ("_SUCCESS", ".staging/3.csv", "folder/", "4.csv.tmp"):
        put(name, "x,100")
    bucket.put_object(Key="inbox/5.csv", Body="id,n\nx,100")
    site.load()
    assert any(b"continuation-token" in request for request in link.sent)
    assert (site.value(TOTAL), downloads(link)) == (3, ["1.csv", "sub/2.zip"])
    assert (site.load().status, downloads(link)) == ("nothing new", [])
    put("1.csv", "a,5")
    site.load()
    assert (site.value(TOTAL), downloads(link)) == (7, ["1.csv"])
    shutil.rmtree(site.project.data / ".cache")
    assert (site.load().status, downloads(link)) == ("nothing new", ["sub/2.zip"])
    assert not list(site.project.data.rglob("*.csv"))


def test_moving_an_object_delivers_nothing_new(site, put, bucket):
    put("1.csv", "a,10")
    site.load()
    put("2.csv", "a,99")
    site.load()
    put("archive/1.csv", "a,10")
    bucket.Object("in/1.csv").delete()
    assert (site.load().status, site.value(TOTAL)) == ("nothing new", 99)


def test_an_empty_listing_is_no_empty_snapshot(site, put, bucket):
    shops = source("shops", "id, n int", location=f"s3://{bucket.name}/in")
    site.declare([Dimension("shop", shops, key="id", snapshot=True)])
    put("1.csv", "a,1")
    site.load()
    bucket.objects.delete()
    assert site.load().status == "nothing new"
    bucket.delete()
    assert "cannot be listed: The specified bucket does not exist" in site.blocked()
    assert site.value("SELECT count(*) FROM presentation.dim_shop WHERE is_deleted") == 0


def test_wrong_credentials_block_the_batch(site, put, s3_variables):
    def check_logins(after):
        address = f"{s3_variables['AWS_ENDPOINT_URL']}/moto-api/reset-auth"
        request = urllib.request.Request(address, after, {"Content-Type": "text/plain"})
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

    put("1.csv", "a,1")
    check_logins(b"0")
    try:
        assert "Access Key Id you provided does not exist" in site.blocked()
    finally:
        check_logins(b"inf")
    site.load()
    assert site.value(TOTAL) == 1
    assert PASSWORD not in str(site.snapshot("quality", "ledger"))


def test_an_object_that_changes_while_it_is_read_blocks_the_batch(site, put, link):
    put("1.csv", "a,1")
    link.on_request = lambda request: b"/1.csv " in request and put("1.csv", "a,2")
    assert "sales/1.csv: It changed while it was being read" in site.blocked()
    site.load()
    assert site.value(TOTAL) == 2


def test_a_connection_that_is_lost_halfway_loses_nothing(site, put, link, monkeypatch):
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    put("1.csv", "\n".join(f"{n},1" for n in range(40_000)))
    link.cut_after = 100_000
    assert "sales/1.csv: It could not be fetched" in site.blocked()
    link.cut_after = None
    site.load()
    assert site.value(TOTAL) == 40_000


def test_a_bad_object_can_be_skipped_and_rejected_records_need_no_bucket(site, put, bucket):
    put("1.csv", "a,1.5")
    put("2.csv", b"%PDF-")
    site.blocked()
    upkeep.skip(site.project, site.engine, "sales", "2.csv", "Not data")
    site.load()
    declare(site, "s3://no-such-bucket/in", round=["n"])
    site.load({"replay": ()})
    assert site.value(TOTAL) == 2


def test_sensors_watch_a_bucket_and_download_nothing(tmp_path, put, link, bucket, monkeypatch):
    monkeypatch.setattr(sensors, "SETTLE_SECONDS", 0.0)
    declare(site := Watched(tmp_path), f"s3://{bucket.name}/in", error_limit=0)
    assert not site.tick()
    put("1.csv", "a,x")
    assert (list(site.tick()), downloads(link)) == (["new_deliveries"], [])
    site.blocked()
    assert not site.tick()
    put("1.csv", "a,1")
    assert site.tick()
    site.load()
    assert not site.tick()


def test_a_missing_driver_is_named_and_a_password_is_not(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "paramiko", None)
    declare(site, f"sftp://loader:{PASSWORD}@127.0.0.1:1/out")
    assert "pip install 'star-warehouse[sftp]'" in site.blocked()
    declare(site, f"memory://loader:{PASSWORD}@absent")
    assert "loader:***@absent cannot be listed" in site.blocked()
    assert PASSWORD not in f"{site.snapshot('quality', 'ledger')} {site.star!r}"


def test_a_file_system_of_folders_is_walked(site, tmp_path):
    files = {
        f"{tmp_path}/{name}": b"id,n\n%d,1" % n for n, name in enumerate(["1.csv", "a/b/2.csv"])
    }
    fsspec.filesystem("memory").pipe(files)
    declare(site, f"memory://{tmp_path}")
    site.load()
    assert (site.value(TOTAL), site.load().status) == (2, "nothing new")


def test_a_local_folder_must_be_there(site):
    declare(site, "share/sales")
    assert "There is no folder" in site.blocked()
    deliver(site.root / "share/sales", "id,n\na,1")
    site.load()
    assert site.value(TOTAL) == 1


def test_a_load_in_several_processes_fetches_once_and_stores_no_password(site):
    folder = f"/loader:{PASSWORD}@{site.root.name}"
    fsspec.filesystem("memory").pipe(f"{folder}/1.zip", zipped(("1.csv", "id,n\na,1")))
    declare(site, f"memory:/{folder}")
    with Load(site.star, site.project, site.engine, Options()) as load:
        load.resume("run")
        load.suspend("run")
    fsspec.filesystem("memory").rm(folder, recursive=True)
    [draft] = site.project.data.rglob("load.pickle")
    assert PASSWORD.encode() not in draft.read_bytes()
    with Load(site.star, site.project, site.engine, Options()) as load:
        load.resume("run")
        load.run()
    assert site.value(TOTAL) == 1
