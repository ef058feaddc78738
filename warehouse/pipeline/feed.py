"""What a source or a Query hands to one holder in one batch."""

from collections.abc import Callable
from dataclasses import dataclass, field

from warehouse.log.work import Work


@dataclass
class Feed:
    records: Work = field(default_factory=Work)
    """`_record`, `_severity` and the declared columns, with an exact count."""
    faults: Work = field(default_factory=Work)
    """What the source's screens found."""
    logs_faults: bool = True
    """Of several holders of one source, only one reports the source's faults."""
    unreported: Work = field(default_factory=Work)
    """Records of earlier files that only this holder rejects, and so must report."""
    text_of: Callable[[Work], Work] | None = None
    """Fetches `_record` and `record`, the text as delivered, for some of the records."""
    deliveries: list[int] = field(default_factory=list)
    """The files that it brings whole."""
    previous: dict[int, int] = field(default_factory=dict)
    """For each rewritten one, the delivery that holds its previous content."""
    starts_over: bool = False
    """Whether a database that gives only its changes has given all of its rows again."""
    again: Work = field(default_factory=Work)
    """Records of earlier deliveries that come again, at their old place in the order."""
    revoked: Work = field(default_factory=Work)
    """Records that a Query no longer derives as it did."""
    gone: Work = field(default_factory=Work)
    """Stored records that rewritten files no longer hold, where a Query has compared them."""
    is_held: str | None = None
    """Whether a Query's source still has the record from which `r` was derived."""
    underived: Work = field(default_factory=Work)
    """`_record` and the key, or NULLs if that is unknown, of a snapshot's records that a Query
    could not derive."""
    settled: dict[str, int] = field(default_factory=dict)
    """Counts of records that a Query has already accounted for."""
