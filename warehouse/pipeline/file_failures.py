"""Why a whole file blocks a batch: it is past its `error_limit`, has changed, or is rewritten."""

from warehouse import sql
from warehouse.declarations.source import Source
from warehouse.log.relation import together
from warehouse.pipeline.staging import Staged
from warehouse.quality.batch import Batch
from warehouse.quality.findings import Failure
from warehouse.records import record_of
from warehouse.screening.screen import FileFault


def file_failure(source: Source, fault: FileFault, *, can_accept: bool = False) -> Failure:
    where = f"{source.name}/{fault.delivery.name}" + f" line {fault.line}" * bool(fault.line)
    return Failure(
        f"{source.name}.structure",
        fault.reason,
        fault.action,
        f"{where}: {fault.message}",
        record=record_of(fault.delivery.id, fault.line or 0),
        column_name=fault.column or None,
        can_accept=can_accept,
    )


def rewritten_without_key(staged: Staged, table: str) -> list[Failure]:
    """Nothing tells whether a rewritten file corrects the events that it had, or adds to them."""
    source = staged.source
    published = {entry.source_file for entry in staged.earlier_entries}
    copies = {entry.delivery_id for entry in staged.entries if entry.same_as}
    if source.rewritten or (source.database and source.database.cursor):
        return []
    message = (
        f"It has been rewritten, and {table} has no key to tell a corrected record from a new one. "
        "Set rewritten='replace' or rewritten='append' on the source, or declare a key."
    )
    return [
        file_failure(source, FileFault(arrival.delivery, "halt", "FileRewritten", message))
        for arrival in staged.arrivals
        if arrival.entry.source_file in published
        and not (arrival.entry.has_grown or arrival.failure or arrival.delivery.id in copies)
    ]


def rejected_by_delivery(batch: Batch) -> dict[int, int]:
    if not (rejected := together(batch.rejected, ["_record"])):
        return {}
    query = f"""
        SELECT {sql.delivery_of("r")}, count(DISTINCT {sql.origin_of("r")})
        FROM {rejected} AS r GROUP BY 1
    """
    return dict(batch.session.rows(query))


def counted_files(staged: Staged, rejected: dict[int, int]) -> list[dict[str, object]]:
    """The rows of `quality.batch_file`. Of a file that copies another, nothing is loaded."""
    return [
        {
            "source": entry.source,
            "source_file": entry.source_file,
            "read": entry.records,
            "loaded": staged.read.get(entry.delivery_id, 0) - rejected.get(entry.delivery_id, 0),
            "rejected": rejected.get(entry.delivery_id, 0),
        }
        for entry in (arrival.entry for arrival in staged.arrivals)
    ]


def unsound_files(staged: Staged, rejected: dict[int, int]) -> list[Failure]:
    """The files that have too many rejected records, or changed while they were read."""
    source, failures = staged.source, []
    for arrival in staged.arrivals:
        delivery = arrival.delivery
        if arrival.file and arrival.file.has_changed():
            message = "It changed while it was being read. Load again once it is complete."
            failures.append(
                file_failure(source, FileFault(delivery, "halt", "FileChanged", message))
            )
        count, read = rejected.get(delivery.id, 0), staged.read.get(delivery.id, 0)
        if limit := _exceeded(source, count, read):
            remedy = "the file, `warehouse skip` it," if arrival.file else "them,"
            message = (
                f"{count:,} of its {read:,} records are rejected, past {limit}. Mend {remedy} "
                "or load the rest with --accept REASON."
            )
            fault = FileFault(delivery, "halt", "ErrorLimit", message)
            failures.append(file_failure(source, fault, can_accept=True))
    return failures


def _exceeded(source: Source, rejected: int, read: int) -> str | None:
    limit = source.error_limit
    if limit == "default":
        if rejected * 2 > read:
            return "the default error_limit of a half"
        is_past = rejected > 10 and rejected * 20 > read
        return "the default error_limit of 5% and ten records" if is_past else None
    if limit is None or not rejected:
        return None
    is_past = rejected > limit if isinstance(limit, int) else rejected / read > limit
    return f"error_limit={limit}" if is_past else None
