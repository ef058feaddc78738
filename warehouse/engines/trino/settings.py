"""The environment's settings for Trino, each refused by name if it cannot work."""

import os
import re
from pathlib import Path

from warehouse.problems import WrongCall

_PASSWORD, _TOKEN = "WAREHOUSE_TRINO_PASSWORD", "WAREHOUSE_TRINO_TOKEN"


def secrets() -> tuple[str, str]:
    """The password and the token. A library's complaint about either would quote some of it."""
    password, token = os.environ.get(_PASSWORD, ""), os.environ.get(_TOKEN, "")
    if password and token:
        raise WrongCall(f"Set only one of {_PASSWORD} and {_TOKEN}.")
    if re.search(r"[^\x00-\xff]", password):
        raise WrongCall(
            f"{_PASSWORD} must hold only Latin-1 characters, as Trino reads a password in that "
            f"encoding. Change the password, or use {_TOKEN}."
        )
    if token and not re.fullmatch(r"[A-Za-z0-9._~+/=-]+", token.strip()):
        raise WrongCall(f"{_TOKEN} must be a JWT alone: ASCII, on one line, with no spaces.")
    return password, token.strip()


def tls() -> str:
    value = os.environ.get("WAREHOUSE_TRINO_TLS", "")
    if value not in ("", "on") and not Path(value).exists():
        raise WrongCall(
            "WAREHOUSE_TRINO_TLS must be `on`, or the path of a CA bundle that exists. Unset, "
            "TLS is off unless there is a password or a token, or the port is 443."
        )
    return value


def patience() -> int:
    seconds = os.environ.get("WAREHOUSE_TRINO_PATIENCE") or "60"
    if not seconds.isdecimal() or not int(seconds):
        raise WrongCall("WAREHOUSE_TRINO_PATIENCE must be a whole number of seconds, such as 60.")
    return int(seconds)


def retention() -> str:
    duration = os.environ.get("WAREHOUSE_TRINO_RETENTION", "").strip()
    if duration and not re.fullmatch(r"\d+(\.\d+)?\s*([num]?s|[mhd])", duration, re.ASCII):
        raise WrongCall(
            "WAREHOUSE_TRINO_RETENTION must be a number and one of the units s, m, h and d, "
            "such as 7d."
        )
    return duration
