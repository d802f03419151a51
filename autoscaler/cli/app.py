"""The commands, put together."""

from typing import Annotated

import typer

from autoscaler.cli import demo, dry_run, migrate, release, run, simulate
from crds.definitions import GENERATED

app = typer.Typer(
    help="A Kubernetes autoscaler for game-server fleets that says what it will do, and why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"fleetscale {version('fleetscale')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def crds() -> None:
    """Print the CustomResourceDefinitions, for `kubectl apply --server-side -f -`."""
    files = sorted(GENERATED.glob("*.yaml"))
    typer.echo("---\n".join(file.read_text(encoding="utf-8") for file in files), nl=False)


for command in (
    dry_run.what_if,
    dry_run.order,
    dry_run.validate,
    run.run,
    crds,
    demo.demo,
    migrate.migrate,
    simulate.simulate,
    simulate.tune,
):
    app.command()(command)
app.add_typer(release.app, name="release")
