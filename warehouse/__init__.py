"""Load a Kimball star that its readers can trust.

The names load on first use, so that the command line starts without Pandera or Dagster.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from warehouse.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name == "__all__" or name[0].isupper() or name == "seven_rules":
        return getattr(import_module("warehouse.api"), name)
    raise AttributeError(f"module 'warehouse' has no attribute {name!r}")
