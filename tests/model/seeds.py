"""MODEL_HISTORIES sets how many random histories run, and MODEL_SEED the first one's seed."""

import os

_FIRST, _COUNT = int(os.environ.get("MODEL_SEED", 0)), int(os.environ.get("MODEL_HISTORIES", 12))
HISTORIES = range(_FIRST, _FIRST + _COUNT)
SEEDS = HISTORIES[: _COUNT // 12]
"""For the tests whose histories take longer."""
