"""Tell what the `quality` schema holds: as a status, a search for failures, and an HTML page."""

import os
import shutil
from pathlib import Path

from warehouse.engines.base import Reader


def write_report(reader: Reader, target: Path) -> None:
    """Replace `target` in one step, so that whoever opens it never sees half a page."""
    from warehouse.report.page import render  # Not at the top: a search needs no charts.

    page = render(reader)
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_text(page, encoding="utf-8")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
