"""A zip archive is a folder of deliveries."""

import io
import zipfile

import pytest

from tests.harness import source
from tests.sources.samples import deliver
from warehouse import Fact


def zipped(*members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return file.getvalue()


def declare(site, **settings):
    site.declare(facts=[Fact("sales", source("sales", "id, n int", **settings))])
    return site.project.landing / "sales"


def test_each_member_is_a_file_and_its_path_is_only_a_name(site):
    members = [("../../1.csv", "id,n\na,1\nb,x"), (f"{site.root}/2.jsonl", '{"id": "c", "n": 3}')]
    others = [("__MACOSX/._1.csv", "\0"), ("empty/", "")]
    deliver(declare(site), zipped(*members, *others), "day.zip")
    site.load()
    site.expect("presentation.fact_sales", "id n \n a 1 \n c 3")
    assert site.events("source_file, source_line") == [("day.zip/1.csv", 3)]
    assert not [*site.root.parent.glob("1.csv"), *site.root.rglob("[12].*[vl]")]
    assert site.load().status == "nothing new"


def test_zipping_a_published_file_delivers_nothing_new(site):
    folder = declare(site)
    path = deliver(folder, "id,n\na,1\n")
    site.load()
    deliver(folder, zipped(("1.csv", path.read_text())), "archive/2025.zip")
    path.unlink()
    assert site.load().status == "nothing new"


@pytest.mark.parametrize(("files", "loaded"), [("*.zip/*.csv", "a"), ("**/*.csv", "b")])
def test_files_chooses_among_members_only_if_it_names_the_archive(site, files, loaded):
    folder = declare(site, files=files)
    deliver(folder, zipped(("1.csv", "id,n\na,1"), ("README.txt", "Hello")), "1.zip")
    deliver(folder, "id,n\nb,2", "2.csv")
    site.load()
    assert site.rows("SELECT id FROM presentation.fact_sales") == [(loaded,)]


def test_an_archive_that_cannot_be_trusted_blocks_the_batch(site):
    sound, folder = zipped(("1.csv", "id,n\na,1\n" * 50)), declare(site)
    flags = sound.index(b"PK\x01\x02") + 8
    archives = {
        "cut short": sound[:-30],
        "Bad CRC": sound[: flags + 8] + b"\0\0\0\0" + sound[flags + 12 :],
        "password": sound[:flags] + b"\x01" + sound[flags + 1 :],
        "no file in it": zipped(),
        "two members named": zipped(("1.csv", "id,n"), ("./1.csv", "id,n")),
        "inside another": zipped(("inner.zip", sound)),
    }
    for number, content in enumerate(archives.values()):
        deliver(folder, content, f"{number}.zip")
    reasons = site.blocked().splitlines()
    assert all(cause in reason for cause, reason in zip(archives, reasons, strict=True))
