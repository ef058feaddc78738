"""A regular expression of DuckDB's, which is RE2, respelled for Trino's Java syntax."""

import re

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|\[:\^?\w+:\]|[^]])*\]|.", re.DOTALL)
_UNKNOWN = re.compile(r"\[:\^?\w+:\]|\(\?[a-zA-Z-]*[mU]|\\[QC]|\\[pP][^{]|&&")

# RE2's classes hold only ASCII, and its $ does not match before a last line break.
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}
_IN_CLASS = {rf"\{name}": f"[{members}]" for name, members in _CLASSES.items()}
_IN_CLASS |= {rf"\{name.upper()}": f"[^{members}]" for name, members in _CLASSES.items()}
_WORD = _IN_CLASS[r"\w"]
_EDGE = f"(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD})"
_OUTSIDE = _IN_CLASS | {"$": r"\z", r"\b": f"(?:{_EDGE})", r"\B": f"(?!{_EDGE})"}
_IN_CLASS["["] = r"\["


def for_trino(pattern: str) -> str | None:
    """None if it has a construct that is not known to translate."""
    if _UNKNOWN.search(pattern):
        return None
    return _TOKEN.sub(lambda token: _respelled(token[0]), pattern)


def _respelled(token: str) -> str:
    if token.startswith("["):
        return "[" + re.sub(r"\\.|\[", lambda part: _IN_CLASS.get(part[0], part[0]), token[1:])
    return _OUTSIDE.get(token, token)
