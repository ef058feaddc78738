"""Try a user's SQL on empty tables, so that its mistakes show before any data is read."""

import re
from collections.abc import Mapping

import duckdb

from warehouse.declarations.base import Declaration
from warehouse.declarations.columns import name_fault
from warehouse.problems import DeclarationError
from warehouse.sql import Columns, quote

_NO_TABLE = re.compile(r'Catalog Error: Table with name "?(.+?)"? does not exist')
_NO_NAME = re.compile(r'(?:[Cc]olumn(?: named)? (?=")|Function with name )"?([^"\s]+)')


def one_select(owner: Declaration, sql: str) -> str:
    """The statement, ready to stand inside parentheses."""
    try:
        statements = duckdb.extract_statements(sql)
    except (duckdb.Error, TypeError) as error:
        owner._refuse(f"its SQL cannot be read. {error}")
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        owner._refuse("its SQL must be one SELECT.")
    encoded = sql.encode()
    ends = [at for at, _ in duckdb.tokenize(sql) if encoded[at : at + 1] == b";"]
    return encoded[: ends[0] if ends else None].decode().strip() + "\n"


def place_in(sql: str, offset: int) -> str:
    """Where a byte of the SQL is, in words."""
    before = sql.encode()[:offset].decode(errors="ignore").split("\n")
    line = sql.split("\n")[len(before) - 1].strip()
    return f" at line {len(before)}, column {len(before[-1]) + 1} (`{line}`)"


def _place_of_name(sql: str, message: str) -> str:
    """Where the SQL first has the column or function that DuckDB's message says is unknown."""
    if not (unknown := _NO_NAME.search(message)):
        return ""
    name = re.compile(rf'"?{re.escape(unknown[1])}(?!\w)'.encode(), re.IGNORECASE)
    starts = [at for at, _ in duckdb.tokenize(sql) if name.match(sql.encode(), at)]
    of_table = re.search(r'"(\w+)" does not have', message)
    prefix = f"{of_table[1]}.".lower().encode() if of_table else b""
    starts.sort(key=lambda at: not sql.encode()[:at].lower().endswith(prefix))
    return place_in(sql, starts[0]) if starts else ""


class MissingTable(DeclarationError):
    """The SQL reads a table that it was not given."""

    def __init__(self, owner: Declaration, table: str) -> None:
        super().__init__(f"{owner}: its SQL reads {table!r}, and there is no such table.")
        self.table = table


def result_columns(owner: Declaration, sql: str, tables: Mapping[str, Columns]) -> dict[str, str]:
    """The names and types of what `sql` returns. A bare table name means `presentation`."""
    returned = described(owner, sql, tables)
    if fault := name_fault([name for name, _ in returned]):
        owner._refuse(f"{fault}. Name each column once, with AS.")
    return dict(returned)


def described(owner: Declaration, sql: str, tables: Mapping[str, Columns]) -> list[tuple[str, str]]:
    """The same, whether or not a table could have such names."""
    with duckdb.connect(config={"enable_external_access": False, "threads": 1}) as db:
        db.execute("CREATE SCHEMA quality; CREATE SCHEMA presentation; USE presentation")
        for table, columns in tables.items():
            typed = ", ".join(f"{quote(name)} {kind}" for name, kind in columns.items())
            db.execute(f"CREATE TABLE {table} ({typed})")
        try:
            result = db.sql(sql)
        except duckdb.Error as error:
            if missing := _NO_TABLE.match(str(error)):  # DuckDB would suggest its own tables.
                raise MissingTable(owner, missing[1]) from None
            owner._refuse(f"its SQL cannot run{_place_of_name(sql, str(error))}. {error}")
        return list(zip(result.columns, map(str, result.types), strict=True))
