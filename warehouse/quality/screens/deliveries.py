"""Screens for an ambiguous delivery: it overlaps another, or lacks records that came before."""

from warehouse import sql
from warehouse.declarations.source import Source
from warehouse.log import clock
from warehouse.log.changes import Changes
from warehouse.log.current import Classified
from warehouse.log.deliveries.order import Placed
from warehouse.log.feed import Feed
from warehouse.quality.findings import Failure
from warehouse.records import LEFT_OUT, record_of
from warehouse.star.target import Target


def overlap(changes: Changes, target: Target, feed: Feed) -> list[Failure]:
    """Without a key, a file that repeats a whole day of another may or may not be new events."""
    dated_by, placed = getattr(target.table, "date", None), feed.order.placed
    new = [n for n in feed.new_deliveries if not source_of(target, placed[n]).overlap]
    if target.key or not dated_by or not new or len({p.file for p in placed.values()}) < 2:
        return []
    day = clock.local_day(f"r.{sql.quote(dated_by)}", target.columns[dated_by], changes.timezone)
    standing = [(n, p.file) for n, p in placed.items() if not (p.is_withdrawn or p.is_cut)]
    files = changes.listed({"delivery": "BIGINT", "file": "BIGINT"}, standing)
    accepted = feed.records.where("NOT __is_rejected AND __outcome IS NULL")
    dated = f"""(
        SELECT {day} AS day, f.file, f.delivery, {sql.hashed(target.columns, "r")} AS content,
               r._record
        FROM {accepted} AS r JOIN {files} AS f ON f.delivery = {sql.delivery_of("r")}
    )"""
    is_new = f"delivery IN ({sql.literals(new)})"
    days = changes.scratch(
        "days",
        f"""
        SELECT day FROM {dated} AS r GROUP BY day
        HAVING min(file) <> max(file) AND bool_or({is_new})
        """,
    )
    if not days:
        return []
    steps = {
        "counted": f"""
            SELECT day, file, delivery, content, count(*) AS copies, min(_record) AS _record
            FROM {dated} AS r SEMI JOIN {days} AS d ON d.day = r.day
            GROUP BY day, file, delivery, content
        """,
        "sized": """
            SELECT c.*, sum(copies) OVER (PARTITION BY day, delivery) AS size FROM counted AS c
        """,
    }
    whole_days = f"""
        SELECT n.day, min(n._record), min(o._record) FROM sized AS n JOIN sized AS o
          ON o.day = n.day AND o.content = n.content
         AND o.file <> n.file AND o.delivery < n.delivery
        WHERE n.{is_new} GROUP BY n.day, n.delivery, o.delivery
        HAVING sum(least(n.copies, o.copies)) = least(min(n.size), min(o.size))
        ORDER BY 2 LIMIT 1
    """
    return [
        Failure(
            f"{target.source.sources[0].name}.structure",
            "FilesOverlap",
            "halt",
            f"{changes.place_of(record)} and {changes.place_of(other)} begin the same records for "
            f"{day}, and {target.name} has no key to tell whether they are the same events. Set "
            "overlap='drop' on the source if they are, or overlap='keep' if they are not.",
            record,
        )
        for day, record, other in changes.session.rows(sql.steps(steps, whole_days))
    ]


def left_out_corrections(
    changes: Changes, target: Target, records: Classified, sources: list[str]
) -> list[Failure]:
    """A record that WHERE drops may end an earlier row of its key, or be unrelated."""
    standing = records.changes.where("__ended IS NULL")
    if not sources or not standing:
        return []
    grain = target.grain
    latest = standing.first_of_each(grain.key, grain.sequence(direction="DESC"))
    dropped = latest.where(f"__outcome = '{LEFT_OUT}'")
    dropped = dropped.matching(standing.where("__outcome IS NULL"), grain.key)
    listed = f"SELECT _record, {sql.as_text(grain.key)} FROM {dropped} AS r ORDER BY 1 LIMIT 1"
    return [
        Failure(
            f"{target.source.name}.joins",
            "KeyUndeclared",
            "halt",
            f"{changes.place_of(record)}: the SQL leaves this record out, but an earlier one of "
            f"{', '.join(grain.key)} {key!r} is a row of {target.name}. If the later record should "
            f"remove that row, set key= on the source {sources[0]!r}. If each record is an event "
            "of its own, set key=[].",
            record,
        )
        for record, key in changes.session.rows(listed)
    ]


def vanished(changes: Changes, target: Target, feed: Feed, records: Classified) -> list[Failure]:
    """Rewritten files lack records that stay, since nothing says that they should go."""
    placed = feed.order.placed
    successors = {
        placed[n].previous: placed[n]
        for n in feed.new_deliveries
        if placed[n].previous and not source_of(target, placed[n]).rewritten
    }
    if (
        not (successors and records.compared and target.table and target.key)
        or target.grain.is_snapshot
    ):
        return []
    counted = changes.session.rows(
        f"""
        SELECT __delivery, count(*), min({sql.as_text(target.key)}) FROM {records.compared} AS r
        WHERE __has_vanished AND __outcome IS NULL AND __delivery IN ({sql.literals(successors)})
        GROUP BY 1 ORDER BY 1
        """
    )
    return [
        Failure(
            f"{successors[number].entry.source}.structure",
            "RecordsVanished",
            "note",
            f"{name_of(successors[number])}: It no longer holds {count:,} of its records, such as "
            f"{example!r}. They stay in {target.name}; rewritten='replace' on the source would "
            "remove them.",
            record_of(successors[number].entry.delivery_id),
        )
        for number, count, example in counted
    ]


def source_of(target: Target, placed: Placed) -> Source:
    sources = target.source.sources
    return next((source for source in sources if source.name == placed.entry.source), sources[0])


def name_of(placed: Placed) -> str:
    return f"{placed.entry.source}/{placed.entry.source_file}"
