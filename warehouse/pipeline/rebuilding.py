"""What a warehouse holds that its landed files could not give again."""

from warehouse.declarations.star import Star
from warehouse.engines.base import Engine
from warehouse.log.ledger import Ledger
from warehouse.pipeline.shapes import holders_of
from warehouse.project import Project


def irreproducible(star: Star, project: Project, engine: Engine) -> list[str]:
    reader = engine.read()
    if reader is None:
        return []
    with reader:
        ledger = Ledger.read(project, reader)
        if not ledger.files:
            return []
        losses = _lost_files(star, ledger)
        rewritten = reader.rows(
            """
            SELECT source, source_file FROM ledger.delivery
            GROUP BY 1, 2 HAVING count(*) > 1 ORDER BY 1, 2
            """
        )
        losses += _listed(
            "earlier contents of rewritten files", ["/".join(file) for file in rewritten]
        )
        holders = holders_of(star)
        losses += _listed(
            "tables that are no longer declared",
            sorted(ledger.state.shapes.keys() - holders.keys()),
        )
        for name, shape in ledger.state.shapes.items():
            if not name.startswith("dim_"):
                continue
            if shape["changed_at"] is None and reader.value(
                f"SELECT count(*) FROM presentation.{name} WHERE NOT is_current"
            ):
                losses.append(f"the times of the versions of {name}, which date from their loads")
            if resolved := reader.value(f"SELECT count(*) FROM ledger.aliases_{name}"):
                losses.append(f"resolved placeholders of {name} ({resolved:,})")
    return losses


def _lost_files(star: Star, ledger: Ledger) -> list[str]:
    gone, changed = [], []
    for source in star.sources:
        if source.database:
            continue
        landed = {file.name: content for file, content in ledger.landed(source.name, source.files)}
        for name, published in ledger.files.get(source.name, {}).items():
            if name not in landed:
                gone.append(f"{source.name}/{name}")
            elif landed[name] != published.content:
                changed.append(f"{source.name}/{name}")
    return _listed("published files that are gone", gone) + _listed(
        "published files that have changed", changed
    )


def _listed(what: str, names: list[str]) -> list[str]:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return [f"{what}: {', '.join(names[:5])}{more}"] if names else []
