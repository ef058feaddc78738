"""The examples in the guides to changing the model and to erasure."""

import pytest

from tests.projects import REPOSITORY, Folder
from tests.test_docs import follow


@pytest.mark.parametrize("guide", ["changing-the-model", "erasure"])
def test_the_guide_can_be_followed(guide, tmp_path):
    follow((REPOSITORY / "docs" / "guides" / f"{guide}.md").read_text(), Folder(tmp_path, parts=[]))
