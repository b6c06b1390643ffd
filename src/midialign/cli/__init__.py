"""The `midialign` command. Each subcommand parses, calls the library and prints.

A subcommand's module imports the library inside its function, so that `--help` stays quick.
"""

import atexit
import gc
import logging
import os
import sys
from importlib import import_module
from typing import Any

import click

from midialign.errors import MidialignError

BAD_INPUT, NO_MATCH, INTERRUPTED = 2, 3, 130


class _Commands(click.Group):
    """Finds the command `name` as `command` in the module of that name, and turns errors into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return ["align", "retime", "batch", "rate", "index", "match", "lab"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = cmd_name in self.list_commands(ctx)
        return import_module(f"midialign.cli.{cmd_name}").command if known else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MidialignError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Stopped.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="midialign")
def main() -> None:
    """Put a MIDI file in time with a recording, or find the MIDI file for a recording."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our products are too small to gain from threads
    # Loading numba makes many lasting objects. Searching them for garbage takes a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    logger = logging.getLogger("midialign")
    logger.setLevel(logging.INFO)
    logger.handlers = [logging.StreamHandler(sys.stderr)]
