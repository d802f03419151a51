"""The names, limits and log lines in the manual are those of the code."""

import inspect
import logging
import re
from importlib import import_module

import pytest

from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.slots import Slots
from policies.scaler.stages import STAGES
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.shared import ROOT
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time


def page_text(page):
    return (ROOT / "docs" / page).read_text()


def section(page, heading):
    """Returns the text from this heading to the next of the same level or a higher one."""
    level = heading.index(" ")
    _, found, rest = page_text(page).partition(f"\n{heading}\n")
    assert found
    return re.split(rf"\n#{{1,{level}}} ", rest)[0]


def rows(text, pattern):
    found = re.findall(pattern, text, re.MULTILINE)
    assert found
    return found


def test_each_step_of_the_walk_names_something_that_its_file_defines():
    steps = rows(
        section("contributing/architecture.md", "## One allocation, to the write"), r"^\| \d+ \| `(.*?)` \| `(.*?)` \|"
    )
    for file, name in steps:
        assert re.search(rf"(def|class) {name}\b|^{name}\b", (ROOT / file).read_text(), re.MULTILINE), (file, name)


def test_the_stages_are_listed_in_their_order():
    listed = rows(section("reference/policies.md", "## The order of the rules"), r"^\d+\. `(\w+)`")
    assert listed == [stage.apply.__module__.rpartition(".")[2] for stage in STAGES]


def test_the_public_names_exist_and_include_all_that_is_exported():
    table = rows(page_text("reference/python.md"), r"^\| `(.*?)` \| (.*?) \|")
    listed = {(module, name) for module, names in table for name in re.findall(r"\w+", names)}
    assert [(module, name) for module, name in listed if not hasattr(import_module(module), name)] == []
    assert {(module, name) for module in ("autoscaler", "webhooks") for name in import_module(module).__all__} <= listed


@pytest.fixture
def limits(monkeypatch):
    """Collects the limits, for one namespace and in total, of each queue and each set of slots that is made."""
    found = set()

    def note(kind, each, total):
        original = kind.__init__

        def __init__(*arguments, **keywords):
            given = inspect.signature(original).bind(*arguments, **keywords)
            given.apply_defaults()
            found.add((given.arguments[each], given.arguments[total]))
            original(*arguments, **keywords)

        monkeypatch.setattr(kind, "__init__", __init__)

    note(WorkQueue, "workers", "total_workers")
    note(Slots, "per_namespace", "total")
    return found


@in_virtual_time
async def test_the_limits_on_work_are_those_of_the_controller(limits):
    table = rows(section("reference/controller.md", "## Limits").replace(",", ""), r"\| (\d+) \| (\d+) \|$")
    async with virtual_cluster():
        assert {(int(each), int(total)) for each, total in table} == limits


@in_virtual_time
async def test_the_debug_lines_are_logged_in_that_order(caplog):
    shown = rows(section("reference/monitoring.md", "## Following one autoscaler"), r"^(?:DEBUG|INFO) .*")
    async with virtual_cluster(fleet(2, "duel"), autoscaler(buffer(2), "duel", fleetName="duel")) as cluster:
        await cluster.clock.until(100)
        caplog.set_level(logging.DEBUG, "autoscaler")
        match = cluster.join("duel")
        await cluster.clock.until(130)
        cluster.leave(match)
        await cluster.clock.until(190)
    logged = (f"{each.levelname} {each.getMessage()}".replace(" ns/", " games/") for each in caplog.records)
    assert [line for line in shown if line not in logged] == []  # Each search goes on from the last line found.
