"""Records that share a key: within a file, and with what is stored."""

from warehouse import sql
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.records import PER_DELIVERY
from warehouse.star.holder import IS_IMPLIED, Holder


def find_rivals(batch: Batch, holder: Holder, records: Work, stored: Work) -> Work:
    """Every record, arriving (`__is_new`) or stored, whose key another has as well.

    Most records have no rival, so the steps that need to sort work on this small table alone.
    Keys are compared by hash here, which may only add records that turn out to have no rival.
    """
    if not records or not holder.key:
        return Work()
    listed, hashed = sql.names(["_record", *holder.identity]), f"hash({sql.names(holder.key)})"
    known = batch.keep("known", stored.matching(records, holder.key), ["_record", *holder.identity])
    again = Work(f"(SELECT {hashed} AS hashed FROM {known} AS r)", known.count)
    if not (contested := together([batch.repeated(records, hashed), again])):
        return Work()
    return batch.scratch(
        "rivals",
        f"""
        SELECT {listed}, TRUE AS __is_new FROM {records} AS r
        WHERE {hashed} IN (SELECT hashed FROM {contested} AS contested)
        {f"UNION ALL SELECT {listed}, FALSE FROM {known} AS r" if known else ""}
        """,
    )


def with_repeated(batch: Batch, holder: Holder, rivals: Work) -> Work:
    """The rivals, and each stored one again at every line that has only repeated it."""
    if not rivals:
        return rivals
    return batch.scratch(
        "rivals",
        f"""
        SELECT * FROM {rivals} AS r
        UNION ALL
        SELECT DISTINCT c.place, {sql.names(holder.identity, "r")}, FALSE
        FROM {rivals} AS r JOIN ledger.carried AS c ON c._record = r._record
        WHERE c.{holder.own} AND c.place % {PER_DELIVERY} > 0
          AND c.place NOT IN (SELECT _record FROM {rivals} AS listed)
        """,
    )


def repeats(batch: Batch, holder: Holder, rivals: Work) -> Work:
    """As failures, the records that lose to another of their own file with their key (and time)."""
    if not rivals or not holder.table:
        return Work()
    answer, columns = holder.table.duplicates, ", ".join(holder.identity)
    order = "_record DESC" if answer == "last" else "__is_new, _record"
    remedy = ". Where repeats are expected, set duplicates='first' or 'last'."
    return batch.scratch(
        "repeats",
        f"""
        WITH ranked AS (
            SELECT r.*, first_value(_record) OVER (
                PARTITION BY {sql.names(holder.identity)}, {sql.delivery_of("r")}
                ORDER BY {order}
            ) AS __kept
            FROM {rivals} AS r
        )
        SELECT {holder.naming("r")}, {sql.literal(holder.screen("duplicate_keys"))} AS screen,
               {sql.literal(columns)} AS column_name, 'KeyDuplicate' AS reason,
               {sql.as_text(holder.identity, "r")} AS value, '{answer}' AS action,
               {sql.literal(f"{columns} '")} || {sql.as_text(holder.identity, "r")}
                   || ''' is also on line ' || CAST({sql.line_of("kept")} AS VARCHAR)
                   || {sql.literal(remedy)} AS message
        FROM ranked AS r JOIN {rivals} AS kept ON kept._record = r.__kept
        WHERE r.__is_new AND r._record <> r.__kept
        """,
    )


def echoes(batch: Batch, holder: Holder, rivals: Work, records: Work, stored: Work) -> Work:
    """The records that only repeat the one before them, with the `original` that they repeat."""
    if not rivals:
        return Work()
    identity = sql.names(holder.identity)
    chained = batch.scratch(
        "chained",
        f"""
        SELECT * FROM (
            SELECT r.*, lag(_record) OVER (PARTITION BY {identity} ORDER BY _record) AS __before
            FROM {rivals} AS r
        ) AS r
        WHERE __is_new AND __before IS NOT NULL
        """,
    )
    if not chained:
        return Work()
    compared = [*holder.source.columns, "_severity"]
    originals = sql.union([records, stored.where(f"NOT {IS_IMPLIED}")], ["_record", *compared])
    return batch.scratch(
        "echoes",
        f"""
        WITH unchanged AS (
            SELECT c._record FROM {chained} AS c
            JOIN {records} AS r ON r._record = c._record
            JOIN {originals} AS b ON b._record = c.__before
            WHERE {sql.alike("r", "b", compared)}
        ), traced AS (
            SELECT r._record, max(CASE WHEN u._record IS NULL THEN r._record END) OVER (
                PARTITION BY {identity} ORDER BY r._record
            ) AS original
            FROM {rivals} AS r LEFT JOIN unchanged AS u ON u._record = r._record
        )
        SELECT _record, original FROM traced WHERE original <> _record
        """,
    )
