"""A file's hash is stored, so it must not depend on how the file is read."""

import random

import pytest
import xxhash

from warehouse.sources import contents


@pytest.mark.parametrize("readers", [1, 2, 5])
@pytest.mark.parametrize("size", [0, 1, 99, 100, 101, 200, 54_321])
def test_pieces_read_side_by_side_give_the_hash_of_the_whole(tmp_path, monkeypatch, size, readers):
    monkeypatch.setattr(contents, "PIECE_BYTES", 100)
    (tmp_path / "a.csv").write_bytes(data := random.Random(size).randbytes(size))
    assert contents.hash_file(tmp_path / "a.csv", readers) == xxhash.xxh3_128_hexdigest(data)


def test_what_cannot_be_read_has_no_hash(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "PIECE_BYTES", 10)
    assert contents.hash_file(tmp_path / "gone.csv") == contents.hash_file(tmp_path) == ""
