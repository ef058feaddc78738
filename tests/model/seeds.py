"""The seeds of the models that need no Hypothesis. MODEL_SEQUENCES and MODEL_SEED choose others."""

import os

_FIRST = int(os.environ.get("MODEL_SEED", 0)) * 1000
SEEDS = range(_FIRST, _FIRST + (int(os.environ.get("MODEL_SEQUENCES", 0)) // 20 or 6))
