"""Try a user's SQL on empty tables, so that its mistakes show before any data is read."""

from collections.abc import Mapping

import duckdb

from warehouse.declarations.base import Declaration
from warehouse.declarations.columns import name_fault
from warehouse.sql import Columns, quote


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


def result_columns(owner: Declaration, sql: str, tables: Mapping[str, Columns]) -> dict[str, str]:
    """The names and types of what `sql` returns. A bare table name means `presentation`."""
    with duckdb.connect(config={"enable_external_access": False, "threads": 1}) as db:
        db.execute("CREATE SCHEMA quality; CREATE SCHEMA presentation; USE presentation")
        for table, columns in tables.items():
            typed = ", ".join(f"{quote(name)} {kind}" for name, kind in columns.items())
            db.execute(f"CREATE TABLE {table} ({typed})")
        try:
            result = db.sql(sql)
        except duckdb.Error as error:
            owner._refuse(f"its SQL cannot run. {error}")
        if fault := name_fault(result.columns):
            owner._refuse(f"{fault}. Name each column once, with AS.")
        return dict(zip(result.columns, map(str, result.types), strict=True))
