"""The group of commands. Each imports the library inside its function, to keep `--help` quick."""

import logging
import sys
from importlib import import_module
from typing import Any

import click

from midialign.errors import MidialignError

BAD_INPUT, NO_MATCH = 2, 3


class _Commands(click.Group):
    """Finds the command `name` as `command` in the module of that name, and turns errors into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return ["align", "retime", "sync", "compare", "warp", "batch", "rate", "index", "match", "lab"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = cmd_name in self.list_commands(ctx)
        return import_module(f"midialign.cli.{cmd_name}").command if known else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click ends quietly
            raise
        except MidialignError as error:
            cause = str(error)
        except MemoryError:
            cause = "there is not enough memory; close other programs, or use a shorter recording"
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        click.echo(f"Error: {cause}", err=True)
        raise SystemExit(BAD_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="midialign")
def commands() -> None:
    """Put a MIDI file, a score or a recording in time with a recording, or find the MIDI file for a
    recording.
    """
    logger = logging.getLogger("midialign")
    logger.setLevel(logging.INFO)
    logger.handlers = [logging.StreamHandler(sys.stderr)]
