"""What an engine's URL says, and the names that a warehouse has in its catalog."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

from warehouse.problems import DeclarationError
from warehouse.sql import quote

STORE, STAGING = "warehouse_store", "warehouse_staging"
"""The schemas that readers need not see: of stored and scratch tables, and of staged files."""

# No message repeats the URL, which may hold a secret by mistake.
_FORM = (
    "The engine's URL must look like trino://user@host:port/catalog, "
    "optionally followed by ?prefix=name_ for the schemas' names."
)


@dataclass(frozen=True)
class Address:
    user: str
    host: str
    port: int | None
    catalog: str
    prefix: str

    @classmethod
    def parse(cls, url: str) -> Self:
        if re.search(r"://[^@]*:.*@|[?&][^=]*(password|token)", url, re.IGNORECASE):
            raise DeclarationError(
                "The engine's URL must hold no password or token. Put it in "
                "WAREHOUSE_TRINO_PASSWORD or WAREHOUSE_TRINO_TOKEN."
            )
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError:
            raise DeclarationError(_FORM) from None
        catalog = re.fullmatch(r"/([\w-]+)/?", parts.path)
        prefix = re.fullmatch(r"(?:prefix=([^&]*))?", parts.query)
        if not (parts.username and parts.hostname and catalog and prefix) or parts.fragment:
            raise DeclarationError(_FORM)
        if parts.query and not re.fullmatch(r"[a-z][a-z0-9_]*", prefix[1]):
            raise DeclarationError(
                "The prefix in the engine's URL must start with a letter from a to z, and hold "
                "only such letters, digits and underscores, as in ?prefix=dev_1_."
            )
        return cls(unquote(parts.username), parts.hostname, port, catalog[1], prefix[1] or "")

    def schema(self, name: str) -> str:
        return f"{quote(self.catalog)}.{quote(self.prefix + name)}"

    def shown(self, table: str) -> str:
        """The view under which readers know `schema.name`."""
        schema, _, name = table.partition(".")
        return f"{self.schema(schema)}.{quote(name)}"

    def stored(self, name: str) -> str:
        return f"{self.schema(STORE)}.{quote(name)}"
