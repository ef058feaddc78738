"""The examples in the guides to `init --from` and to the sandbox."""

from tests.projects import REPOSITORY, Folder
from tests.test_docs import follow

GUIDES = REPOSITORY / "docs" / "guides"


def test_starting_from_files(tmp_path):
    follow((GUIDES / "starting-from-files.md").read_text(), Folder(tmp_path, parts=[]))


def test_testing(tmp_path):
    follow((GUIDES / "testing.md").read_text(), folder := Folder(tmp_path, parts=[]))
    assert "3 passed" in folder.run("pytest")
