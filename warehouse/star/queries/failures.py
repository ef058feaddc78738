"""Why a Query cannot give its table any rows, and which record is to blame."""

from collections.abc import Callable, Mapping

from warehouse import sql
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.problems import QueryFailed


class QueryHalts(Exception):
    """The message gives the cause and the remedy."""

    def __init__(
        self, reason: str, message: str, record: int | None = None, check: str = "joins"
    ) -> None:
        super().__init__(message)
        self.reason, self.record, self.check = reason, record, check


_Statement = Callable[[Mapping[str, Relation]], Relation]


def naming_the_record(
    changes: Changes, run: _Statement, inputs: Mapping[str, Relation]
) -> Relation:
    """Run a user's SQL on these inputs. If a value makes it fail, say which record has it."""
    try:
        return run(inputs)
    except QueryFailed as error:
        raise _blamed(changes, inputs, run, error) from None


def _blamed(
    changes: Changes, inputs: Mapping[str, Relation], run: _Statement, error: QueryFailed
) -> QueryHalts:
    """Find by halving the first record without which the SQL would run."""

    def failure(name: str, last: int) -> QueryFailed | None:
        try:
            run({**inputs, name: inputs[name].where(f"_record <= {last}")})
        except QueryFailed as found:
            return found
        return None

    record = None
    # Without its own records no join has any row, so the joined sources are tried first.
    for name in sorted(inputs, key=lambda name: name.startswith("__records")):
        if not inputs[name] or failure(name, 0):
            continue
        sound, record = 0, changes.session.value(f"SELECT max(_record) FROM {inputs[name]} AS r")
        while record:
            [(first, last)] = changes.session.rows(
                f"""
                SELECT min(_record), max(_record) FROM {inputs[name]} AS r
                WHERE _record > {sound} AND _record < {record}
                """
            )
            if first is None:
                break
            if found := failure(name, middle := (first + last) // 2):
                at_most = f"SELECT max(_record) FROM {inputs[name]} AS r WHERE _record <= {middle}"
                record, error = changes.session.value(at_most), found
            else:
                sound = middle
        if record and _is_named(changes, inputs[name], record, error):
            break
    cause = str(error).splitlines()[0]
    remedy = "Screen that value in the source's schema, or mend the SQL."
    return QueryHalts("QueryFailed", f"{cause} {remedy}", record)


def _is_named(changes: Changes, rows: Relation, record: int, error: QueryFailed) -> bool:
    """Whether the engine's message quotes a value of this record, which then is the one."""
    found = changes.session.rows(f"SELECT * FROM {rows} AS r WHERE _record = {record}")
    return any(sql.literal(str(value)) in str(error) for row in found for value in row)
