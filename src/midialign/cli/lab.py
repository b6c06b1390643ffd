"""`midialign lab`: the commands that measure and tune aligners."""

from importlib import import_module

import click

_COMMANDS = {
    "corrupt": ("lab_data", "corrupt_command"),
    "dataset": ("lab_data", "dataset_command"),
    "evaluate": ("lab_measure", "evaluate_command"),
    "tune": ("lab_measure", "tune_command"),
    "confidence": ("lab_measure", "confidence_command"),
    "ratings": ("rate", "ratings_command"),
}


class _Commands(click.Group):
    """Lists the commands in the order in which they are used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, name = _COMMANDS[cmd_name]
        return getattr(import_module(f"midialign.cli.{module}"), name)


@click.group("lab", cls=_Commands)
def command() -> None:
    """Measure and tune aligners on pairs whose true timing is known."""
