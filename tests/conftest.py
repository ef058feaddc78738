import pytest

pytest.register_assert_rewrite("tests.harness")

from tests.harness import Site  # noqa: E402


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
