"""The public names."""

from warehouse.declarations.postgres import Postgres
from warehouse.declarations.source import Source

__all__ = ["Postgres", "Source"]
