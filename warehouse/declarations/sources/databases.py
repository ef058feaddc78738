"""A database's table or query as the origin of a source's records."""

from dataclasses import KW_ONLY, dataclass

from warehouse.declarations.base import Declaration


@dataclass(frozen=True)
class Database(Declaration):
    """A table or a query in any database that SQLAlchemy can reach, for `Source(database=)`.

    Args:
        url_env: The name of the environment variable that holds the SQLAlchemy URL, such as
            `mysql+pymysql://loader:password@host/shop`. The URL appears in no message or table.
        table: The name of a table or a view, after its schema if it needs one: `sales.orders`.
        query: A SELECT in the database's own dialect, in place of `table`.
        cursor: A column that orders the rows, such as an id or a time of change. With it, a load
            takes only the rows that are new or changed, and deleted rows are not noticed. Rows are
            not chosen by this column's value, so a late commit or a backdated row is never missed.
    """

    url_env: str
    _: KW_ONLY
    table: str | None = None
    query: str | None = None
    cursor: str | None = None

    def __new__(cls, *args: object, **settings: object) -> "Database":
        return super().__new__(cls, **settings)  # A refusal must not quote a URL given by mistake.

    def __post_init__(self) -> None:
        if not isinstance(self.url_env, str) or not self.url_env.isidentifier():
            # The value is not shown: it may be the URL itself, password and all.
            self._refuse("url_env is the name of an environment variable, never the URL itself.")
        if (self.table is None) == (self.query is None):
            self._refuse("give either table= or query=.")
        for setting in ("table", "query", "cursor"):
            self._check_kind(setting, filter(None, [getattr(self, setting)]), str)


@dataclass(frozen=True)
class Postgres(Database):
    """A table or a query in PostgreSQL. It is a `Database` whose URL may have any of libpq's forms.

    `table` is written as in SQL, so a name with capitals needs its quotes: `'"Orders"'`.
    """
