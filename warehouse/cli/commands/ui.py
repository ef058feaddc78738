"""`warehouse ui`: Dagster's UI and daemon, on the instance that `warehouse load` reports to."""

import os
import sys

import click

from warehouse.cli import discovery, here
from warehouse.cli.output import say


@click.command()
@click.option("--port", default=3000, show_default=True, type=click.IntRange(1, 65535))
def ui(port: int) -> None:
    """Open Dagster's UI, and load files as they arrive.

    The UI is served on 127.0.0.1. The sensors and the daily schedule run for as long as it does.
    """
    project = here.declared_star().project
    say(f"Starting at http://127.0.0.1:{port}. Press Ctrl-C to stop.", bold=True)
    sys.stdout.flush()
    module = discovery.target().module
    has_workspace = (here.root() / "workspace.yaml").exists()
    target = ["--workspace", "workspace.yaml"] if has_workspace else ["--module-name", module]
    command = [
        sys.executable,
        "-m",
        "dagster",
        "dev",
        *target,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    os.environ["DAGSTER_HOME"] = str(project.dagster_home())
    if (source := here.root() / "src").is_dir():
        paths = filter(None, [str(source), os.environ.get("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    os.execv(sys.executable, command)
