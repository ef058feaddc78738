import pytest

pytest.register_assert_rewrite("tests.durability.commands")

from tests.durability.commands import run  # noqa: E402
from tests.durability.star import Folder  # noqa: E402


@pytest.fixture(scope="session")
def first_day(tmp_path_factory):
    folder = Folder.new(tmp_path_factory.mktemp("first")).land(1)
    run(folder, "load")
    return folder


@pytest.fixture(scope="session")
def second_day(first_day, tmp_path_factory):
    folder = first_day.copy(tmp_path_factory.mktemp("second") / "project").land(2)
    run(folder, "load")
    return folder


@pytest.fixture
def folder(first_day, tmp_path):
    """The first day is published, and the second is pending."""
    return first_day.copy(tmp_path / "project").land(2)
