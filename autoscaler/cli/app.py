"""Puts the commands together into one Typer application."""

from importlib import import_module
from typing import Annotated

import typer

from autoscaler.cli.single_options import SingleOptionsCommand

# Maps each command to its module. There it is a function of the same name or, for a group, the variable `app`.
_MODULES = {
    "what-if": "dry_run",
    "order": "dry_run",
    "validate": "dry_run",
    "status": "history",
    "why": "history",
    "compare": "compare",
    "dashboard": "dashboard",
    "run": "run",
    "gateway": "gateway",
    "keep-record": "keeper",
    "crds": "definitions",
    "demo": "demo",
    "migrate": "migrate",
    "simulate": "simulate",
    "tune": "simulate",
    "release": "release",
    "hold": "hold",
    "cordon": "cordon",
    "uncordon": "cordon",
    "drain": "cordon",
    "sweep": "sweep",
}


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"fleetscale {version('fleetscale')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def make_app(wanted: str | None = None) -> typer.Typer:
    """Builds the application. If `wanted` names a command, it loads only that one, since each slows the start."""
    app = typer.Typer(
        help="A Kubernetes autoscaler for game-server fleets that says what it will do, and why.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    names = [wanted] if wanted in _MODULES else list(_MODULES)
    for name in names:
        module = import_module(f"autoscaler.cli.{_MODULES[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name, cls=SingleOptionsCommand)(getattr(module, name.replace("-", "_")))
    return app
