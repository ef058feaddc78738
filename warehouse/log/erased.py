"""The people who have been erased. Each is remembered by a keyed hash of their key."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from warehouse import sql
from warehouse.log.changes import Changes
from warehouse.log.state import State

ERASED = "ledger.erased"
_COLUMNS = dict.fromkeys(["dimension", "identifier", "hash", "stand_in", "details"], "VARCHAR")


@dataclass(frozen=True)
class Person:
    key: str
    """Their key as one text. It is known only while their records are at hand."""
    number: int
    stand_ins: list[str | None]
    """For each part of the key, what takes its place, or None for a part that stays."""
    spared: dict[str, bool] = field(default_factory=dict)
    """Each `source.column` that a fact cannot do without, and whether a stand-in will do for it."""

    @property
    def erased_key(self) -> str:
        """The text of the key, once the stand-ins are in it."""
        parts = sql.text_parts(self.key) if self.stand_ins[1:] else [self.key]
        return "|".join(new or old for old, new in zip(parts, self.stand_ins, strict=True))


def any_erased(state: State) -> bool:
    return ERASED in state.layouts


def has_stand_in(key: Sequence[str]) -> str:
    """Whether these columns hold an erased person's key."""
    return sql.either(
        f"coalesce(CAST({column} AS VARCHAR) IN (SELECT stand_in FROM {ERASED}), FALSE)"
        for column in sql.qualified(key)
    )


def hashed(state: State, text: str) -> str:
    """The keyed hash of an expression. The first erasure makes the secret."""
    state.hash_key = state.hash_key or secrets.token_hex(32)
    return f"sha256({sql.literal(state.hash_key)} || {text})"


def identifiers(changes: Changes) -> list[tuple[str, list[str]]]:
    """Each dimension that has erased members, with the columns by which they are known."""
    listed = changes.session.rows(f"SELECT DISTINCT dimension, identifier FROM {ERASED}")
    return [(dimension, json.loads(columns)) for dimension, columns in sorted(listed)]


def remember(changes: Changes, dimension: str, identifier: Sequence[str], person: Person) -> None:
    changes.ensure(ERASED, _COLUMNS)
    digest = changes.session.value(f"SELECT {hashed(changes.state, sql.literal(person.key))}")
    changes.session.remove(ERASED, f"hash = '{digest}' AND {_is_of(dimension, identifier)}")
    details = json.dumps([person.number, person.stand_ins, person.spared])
    row = dimension, json.dumps(identifier), digest, next(filter(None, person.stand_ins)), details
    changes.write(ERASED, [dict(zip(_COLUMNS, row, strict=True))])


def recognise(
    changes: Changes, dimension: str, identifier: Sequence[str], keys: str
) -> list[Person]:
    """The erased people among `keys`, a query whose column `key` has keys as text."""
    if not any_erased(changes.state):
        return []
    found = changes.session.rows(
        f"""
        SELECT k.key, e.details FROM (SELECT DISTINCT key FROM {keys} AS k) AS k
        JOIN {ERASED} AS e ON e.hash = {hashed(changes.state, "k.key")}
        WHERE {_is_of(dimension, identifier)} ORDER BY 1
        """
    )
    return [Person(key, *json.loads(details)) for key, details in found]


def _is_of(dimension: str, identifier: Sequence[str]) -> str:
    columns = sql.literal(json.dumps(identifier))
    return f"dimension = {sql.literal(dimension)} AND identifier = {columns}"
