"""Write Python as a formatter would. Whatever came from the user's files goes through `literal`."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

WIDTH = 100
_INDENT = "    "


@dataclass(frozen=True)
class Brackets:
    """A call, list or dict: on one line if it fits, or else an item a line."""

    opening: str
    items: Sequence["Code"]
    closing: str


Code = str | Brackets


def literal(value: object) -> Code:
    if isinstance(value, Mapping):
        return Brackets("{", [after(f"{literal(k)}: ", literal(v)) for k, v in value.items()], "}")
    if isinstance(value, list):
        return listed(map(literal, value))
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value else text


def listed(items: Iterable[Code]) -> Code:
    return Brackets("[", list(items), "]")


def call(function: str, *arguments: Code, **settings: Code | None) -> Code:
    """Settings that are None or empty are left out."""
    given = [
        after(f"{name}=", code)
        for name, code in settings.items()
        if code and (isinstance(code, str) or code.items)
    ]
    return Brackets(f"{function}(", [*arguments, *given], ")")


def after(prefix: str, code: Code) -> Code:
    if isinstance(code, Brackets):
        return Brackets(prefix + code.opening, code.items, code.closing)
    return f"{prefix}{code}"


def assignment(name: str, code: Code) -> str:
    return _laid_out(after(f"{name} = ", code), "")


def importing(module: str, names: Iterable[str]) -> str:
    """The statement, or nothing if there are no names."""
    if not (wanted := sorted(set(names))):
        return ""
    line = f"from {module} import {', '.join(wanted)}"
    if len(line) <= WIDTH:
        return line
    return "\n".join([f"from {module} import (", *(f"{_INDENT}{name}," for name in wanted), ")"])


def comment(text: str, indent: str = "") -> list[str]:
    """Wrapping turns every kind of line end into a space, so the text stays a comment."""
    return textwrap.wrap(text, WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def module(docstring: str, imports: Iterable[str], *blocks: str) -> str:
    parts = [f'"""{docstring}"""', "\n".join(filter(None, imports)), *blocks]
    return "\n\n".join(filter(None, parts)) + "\n"


def _flat(code: Code) -> str:
    if isinstance(code, str):
        return code
    return code.opening + ", ".join(map(_flat, code.items)) + code.closing


def _laid_out(code: Code, indent: str) -> str:
    line = indent + _flat(code)
    if isinstance(code, str) or (len(line) < WIDTH and "\n" not in line):
        return line
    items = (f"{_laid_out(item, indent + _INDENT)}," for item in code.items)
    return "\n".join([indent + code.opening, *items, indent + code.closing])
