"""Settle a placeholder by hand: its key becomes another name for a real member, or for nobody."""

from dataclasses import dataclass

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.problems import WrongCall
from warehouse.star.target import Target


@dataclass(frozen=True)
class Resolution:
    """An operator's word on a placeholder: it is the member `into`, or with None nobody."""

    dimension: str
    key: tuple[str, ...]
    into: tuple[str, ...] | None
    reason: str


def resolve(changes: Changes, target: Target, wanted: Resolution | None) -> Relation:
    """Carry out a resolution, if it is this dimension's, and return the key that it voids."""
    dimension = target.table
    assert isinstance(dimension, Dimension)
    if not wanted or wanted.dimension != dimension.name:
        return Relation()
    if wanted.into is None and dimension.unknown == "none":
        raise WrongCall(
            f'{target.name} has unknown="none", so the rows would have nowhere to go. '
            "Name a real member with --into."
        )
    member_key, *key = _find(changes, target, wanted.key, is_placeholder=True)
    alias: dict[str, object] = {f"key_{n}": value for n, value in enumerate(key)}
    if wanted.into is not None:
        _, *into = _find(changes, target, wanted.into, is_placeholder=False)
        alias |= {f"into_{n}": value for n, value in enumerate(into)}
    changes.write(target.aliases, [alias | {"reason": wanted.reason}])
    outcome = f"merged into {', '.join(wanted.into)}" if wanted.into else "expired"
    is_placeholder = f"{dimension.surrogate_key} = {member_key}"
    changes.retire(target.presented, is_placeholder, f"{outcome}: {wanted.reason}")
    return Relation(
        sql.values({"member_key": "BIGINT", "is_void": "BOOLEAN"}, [(member_key, True)]), 1
    )


def drop_aliases(changes: Changes, target: Target, records: Relation) -> None:
    """A real member takes its key back."""
    if records:
        keys = sql.as_text([f"key_{n}" for n in range(len(target.key))])
        delivered = f"SELECT {sql.as_text(target.key, 'n')} FROM {records} AS n"
        changes.retire(target.aliases, f"{keys} IN ({delivered})", "member arrived")


def _find(
    changes: Changes, target: Target, key: tuple[str, ...], *, is_placeholder: bool
) -> tuple[object, ...]:
    assert isinstance(target.table, Dimension)
    if len(key) != len(target.key):
        raise WrongCall(
            f"A key of {target.name} has one value for each of: {', '.join(target.key)}."
        )
    tests = [
        f"CAST({column} AS VARCHAR) = {sql.literal(value)}"
        for column, value in zip(sql.qualified(target.key), key, strict=True)
    ]
    found = changes.session.rows(
        f"""
        SELECT {target.table.surrogate_key}, {sql.names(target.key)} FROM {target.presented}
        WHERE is_current AND is_placeholder = {sql.literal(is_placeholder)}
          AND {" AND ".join(tests)}
        """
    )
    if not found:
        kind = "placeholder" if is_placeholder else "real member"
        raise WrongCall(
            f"{target.name} has no {kind} {', '.join(key)!r}. `warehouse status` shows what waits."
        )
    return found[0]
