"""A file that gives a bridge's group all its weight restates it, and the newest statement holds."""

from warehouse import sql
from warehouse.declarations.fact import Bridge
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.star.holder import Holder

WEIGHT_TOLERANCE = 0.001


def left_out(batch: Batch, holder: Holder, fresh: Work) -> Work:
    """The records, stored or fresh, that a newer statement of their group omits."""
    bridge = holder.table
    assert isinstance(bridge, Bridge) and bridge.weight
    stored = holder.stored(batch).matching(fresh, tuple(bridge.group))
    if not stored and not holder.timed_by and _is_of_one_file(batch, fresh):
        return Work()
    columns = list(
        dict.fromkeys([*holder.identity, *bridge.group, bridge.weight, *bridge.deleted_when])
    )
    records = batch.keep("grouped", together([stored, fresh], ["_record", *columns]))
    group, delivery = sql.names(bridge.group), sql.delivery_of("r")
    time = f"r.{sql.quote(holder.timed_by)}" if holder.timed_by else "0"
    in_file, at_once = (f"PARTITION BY {group}, {delivery}{also}" for also in ("", f", {time}"))
    of_key = f"PARTITION BY {sql.names(holder.key)}, {delivery}"

    def is_whole(rows: str, counts: str = "TRUE") -> str:
        total = f"sum(CASE WHEN {counts} THEN __weight ELSE 0 END) OVER ({rows})"
        return f"abs({total} - 1) <= {WEIGHT_TOLERANCE}"

    newest = batch.scratch(
        "newest",
        f"""
        WITH weighed AS (
            SELECT r.*, max({time}) OVER ({of_key}) AS __last,
                   CASE WHEN {holder.is_deletion("r")} THEN 0
                        ELSE {sql.quote(bridge.weight)} END AS __weight
            FROM {_with_repeats(holder, records, columns)} AS r
        ), stated AS (
            SELECT {sql.names(dict.fromkeys([*holder.key, *bridge.group]))},
                   {delivery} AS __delivery, bool_or(__is_news) OVER ({in_file}) AS __is_news,
                   CASE WHEN {is_whole(in_file, f"{time} = __last")}
                        THEN max({time}) OVER ({in_file})
                        WHEN {is_whole(at_once)} THEN {time} END AS __time
            FROM weighed AS r
        )
        SELECT * FROM stated WHERE __is_news AND __time IS NOT NULL
        QUALIFY rank() OVER (PARTITION BY {group} ORDER BY __time DESC, __delivery DESC) = 1
        """,
    )
    if not newest:
        return Work()
    older = f"""(
        SELECT r.* FROM {records} AS r SEMI JOIN {newest} AS g
          ON {sql.equal("g", "r", bridge.group)}
         AND (g.__time > {time} OR (g.__time = {time} AND g.__delivery > {delivery}))
    )"""
    return batch.keep("left_out", Work(older, 1).unmatched(newest, holder.key))


def _is_of_one_file(batch: Batch, records: Work) -> bool:
    delivery = sql.delivery_of("r")
    query = f"SELECT min({delivery}) = max({delivery}) FROM {records} AS r"
    return bool(batch.session.value(query))


def _with_repeats(holder: Holder, records: Work, columns: list[str]) -> str:
    """The records, and each again at every line that has only repeated it.

    A line that a rewritten file has merely kept is no news.
    """
    first_versions = "SELECT min(delivery_id) FROM ledger.delivery GROUP BY source, source_file"
    return f"""(
        SELECT _record, {sql.names(columns)}, TRUE AS __is_news FROM {records} AS r
        UNION ALL
        SELECT DISTINCT c.place, {sql.names(columns, "r")}, c.delivery_id IN ({first_versions})
        FROM {records} AS r JOIN ledger.carried AS c ON c._record = r._record AND c.{holder.own}
        WHERE c.place NOT IN (SELECT _record FROM {records} AS own)
    )"""
