"""The shapes of format 1, which were keyed by English phrases, in today's form."""

import re
from ast import literal_eval
from typing import Any

from warehouse.log.state import State

_NAMED = re.compile(r"the (type of|history of|key) (.+)", re.DOTALL)
_REFERENCE = re.compile(r"(\w+) by (\[.*\]) as of (.+)", re.DOTALL)


def converted(state: State) -> dict[str, dict[str, Any]]:
    """The shape of each table, as far as format 1 kept it."""
    tables = {name: old for name, old in state.shapes.items() if not name.startswith("stg_")}
    return {name: _shape(old) | {"timezone": state.timezone} for name, old in tables.items()}


def columns_of(old: dict[str, Any]) -> dict[str, str]:
    return _settings(old, "type of")


def _shape(old: dict[str, Any]) -> dict[str, Any]:
    shape: dict[str, Any] = {
        name: old[name] for name in ("key", "deleted_when", "snapshot", "partial") if name in old
    }
    shape |= {"columns": columns_of(old), "references": {}, "dates": {}}
    shape["changed_at"] = [old["changed_at"]] if old["changed_at"] else []
    for key, meaning in _settings(old, "key").items():
        if found := _REFERENCE.fullmatch(meaning):
            as_of = None if found[3] == "None" else found[3]
            shape["references"][key] = [found[1], literal_eval(found[2]), as_of]
        else:
            shape["dates"][key] = literal_eval(meaning.removeprefix("the day of "))
    if history := _settings(old, "history of"):
        for kind in "02":
            shape[f"type{kind}"] = sorted(c for c in history if history[c] == f"type {kind}")
    return shape


def _settings(old: dict[str, Any], kind: str) -> dict[str, str]:
    named = ((_NAMED.fullmatch(name), value) for name, value in old.items())
    return {literal_eval(found[2]): value for found, value in named if found and found[1] == kind}
