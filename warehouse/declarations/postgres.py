"""A PostgreSQL table or query as the origin of a source's records."""

from dataclasses import KW_ONLY, dataclass

from warehouse.declarations.base import Declaration


@dataclass(frozen=True)
class Postgres(Declaration):
    """Read `table` or `query`, whole or by `cursor`, at the URL in the variable `url_env`."""

    url_env: str
    _: KW_ONLY
    table: str | None = None
    query: str | None = None
    cursor: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.url_env, str) or not self.url_env.isidentifier():
            # The value is not shown: it may be the URL itself, password and all.
            self._refuse("url_env is the name of an environment variable, never the URL itself.")
        if (self.table is None) == (self.query is None):
            self._refuse("give either table= or query=.")
