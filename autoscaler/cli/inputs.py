"""Loads the manifests or the cluster that a command reads, and reports input that can't be used."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from autoscaler import InputError, Inventory, load_cluster, load_files
from autoscaler.cli.output.terminal import complain, print_json
from crds.parsing.problems import Problem


def load(files: list[str] | None, namespace: str | None, kubeconfig: str | None, context: str | None) -> Inventory:
    if files:
        return load_files(*files, namespace=namespace)
    return load_cluster(kubeconfig=kubeconfig, context=context, namespace=namespace)


@contextmanager
def reading_input(output: str = "", failure: Callable[[list[Problem]], object] = list) -> Iterator[None]:
    """Reports an InputError from the block, and exits with 2. For JSON `output`, it also prints `failure(problems)`."""
    # Pause the collector: a large dump is millions of objects with no cycles, which it would walk again and again.
    gc.disable()
    try:
        yield
    except InputError as error:
        for problem in error.problems:
            complain(problem)
        if output == "json":
            print_json(failure(error.problems))
        raise typer.Exit(2) from None
    finally:
        gc.freeze()
        gc.enable()
