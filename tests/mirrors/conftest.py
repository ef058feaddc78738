import pytest

pytest.register_assert_rewrite("tests.mirrors.bi")

from tests.mirrors.bi import VARIABLE, Database  # noqa: E402
from tests.sources.conftest import postgres_server  # noqa: E402, F401


@pytest.fixture
def bi(postgres_server, monkeypatch):  # noqa: F811
    database = Database(postgres_server)
    monkeypatch.setenv(VARIABLE, database.url)
    return database
