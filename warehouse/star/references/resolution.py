"""Settle a placeholder by hand: its key becomes another name for a real member, or for nobody."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.work import Work
from warehouse.pipeline.batch import Batch
from warehouse.problems import WrongCall
from warehouse.star.holder import Holder


def resolve(batch: Batch, holder: Holder) -> Work:
    """Carry out the batch's resolution, if it is this dimension's, and return the key it voids."""
    wanted, dimension = batch.options.resolve, holder.table
    assert isinstance(dimension, Dimension)
    if not wanted or wanted.dimension != dimension.name:
        return Work()
    if wanted.into is None and dimension.unknown == "none":
        raise WrongCall(f'{holder.name} has unknown="none", so the rows would have nowhere to go.')
    member_key, *key = _find(batch, holder, wanted.key, is_placeholder=True)
    alias: dict[str, object] = {f"key_{n}": value for n, value in enumerate(key)}
    if wanted.into is not None:
        _, *into = _find(batch, holder, wanted.into, is_placeholder=False)
        alias |= {f"into_{n}": value for n, value in enumerate(into)}
    batch.write(holder.aliases, [alias | {"reason": wanted.reason}])
    outcome = f"merged into {', '.join(wanted.into)}" if wanted.into else "expired"
    is_placeholder = f"{dimension.surrogate_key} = {member_key}"
    batch.retire(holder.presented, is_placeholder, f"{outcome}: {wanted.reason}")
    return Work(sql.values({"member_key": "BIGINT", "is_void": "BOOLEAN"}, [(member_key, True)]), 1)


def drop_aliases(batch: Batch, holder: Holder, records: Work) -> None:
    """A real member takes its key back."""
    if records:
        keys = sql.as_text([f"key_{n}" for n in range(len(holder.key))])
        delivered = f"SELECT {sql.as_text(holder.key, 'n')} FROM {records} AS n"
        batch.retire(holder.aliases, f"{keys} IN ({delivered})", "member arrived")


def _find(
    batch: Batch, holder: Holder, key: tuple[str, ...], *, is_placeholder: bool
) -> tuple[object, ...]:
    assert isinstance(holder.table, Dimension)
    if len(key) != len(holder.key):
        raise WrongCall(
            f"A key of {holder.name} has one value for each of: {', '.join(holder.key)}."
        )
    tests = [
        f"CAST({column} AS VARCHAR) = {sql.literal(value)}"
        for column, value in zip(sql.qualified(holder.key), key, strict=True)
    ]
    found = batch.session.rows(
        f"""
        SELECT {holder.table.surrogate_key}, {sql.names(holder.key)} FROM {holder.presented}
        WHERE is_current AND is_placeholder = {sql.literal(is_placeholder)}
          AND {" AND ".join(tests)}
        """
    )
    if not found:
        kind = "placeholder" if is_placeholder else "real member"
        raise WrongCall(
            f"{holder.name} has no {kind} {', '.join(key)!r}. `warehouse status` shows what waits."
        )
    return found[0]
