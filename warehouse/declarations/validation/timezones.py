"""Find the time zone that someone meant by an abbreviation, a city or a misspelling."""

from datetime import datetime
from difflib import get_close_matches
from zoneinfo import ZoneInfo, available_timezones

_WIDELY_USED = """
    America/New_York America/Chicago America/Denver America/Los_Angeles America/Anchorage
    America/Halifax America/St_Johns Pacific/Honolulu Europe/London Europe/Paris Europe/Athens
    Europe/Lisbon Europe/Moscow Asia/Kolkata Asia/Jerusalem Europe/Dublin Asia/Karachi
    Asia/Shanghai Asia/Hong_Kong Asia/Tokyo Asia/Seoul Asia/Jakarta Australia/Sydney
    Australia/Adelaide Australia/Perth Pacific/Auckland Africa/Johannesburg Africa/Lagos
    Africa/Nairobi Africa/Maputo
"""


def suggest_timezone(wrong: object) -> str:
    """A sentence of advice. Names that look alike, as PST and MST do, are hours apart."""
    name = str(wrong).strip().lower().replace(" ", "_")
    if meant := _by_abbreviation(name) or _by_spelling(name):
        return f"Did you mean {' or '.join(map(repr, meant))}?"
    return "Name a region and a city, such as 'America/New_York', or give 'UTC'."


def _by_abbreviation(name: str) -> list[str]:
    """`PST`, `PT` or `Pacific Standard Time`."""
    initials = "".join(word[:1] for word in name.split("_")) if name.endswith("_time") else name
    found = []
    for zone in _WIDELY_USED.split():
        seasons = {str(ZoneInfo(zone).tzname(datetime(2025, month, 15))) for month in (1, 7)}
        if zone.startswith("America"):
            seasons |= {f"{season[0]}T" for season in seasons if len(season) == 3}
        found += [zone] * (initials.upper() in seasons)
    return found


def _by_spelling(name: str) -> list[str]:
    zones = sorted(zone for zone in available_timezones() if "/" in zone and "Etc/" not in zone)
    spellings = {zone.rpartition("/")[2].lower(): zone for zone in zones}
    spellings |= {zone.lower(): zone for zone in [*zones, "UTC"]}
    return [spellings[near] for near in get_close_matches(name, spellings, n=1, cutoff=0.85)]
