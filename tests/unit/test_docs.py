"""What the README, the manual and the examples show is what happens."""

import re
import shlex

import pytest
import typer

import webhooks
from autoscaler import load_files, validate
from autoscaler.cli.app import make_app
from tests.support.manual import MANIFESTS, PAGES, blocks, commands
from tests.support.shared import ROOT
from tools.generate import from_the_source

DOCS = ROOT / "docs"
GENERATED_PAGES = [DOCS / "reference" / name for name in ("commands.md", "fields.md", "metrics.md")]


def test_the_examples_are_valid_and_draw_no_warning():
    rows = validate(load_files(ROOT / "examples")).results
    assert rows
    assert [(row.errors, row.warnings) for row in rows] == [([], [])] * len(rows)


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda _: "")
def test_manifests_are_valid(manifest, write):
    assert {row.valid for row in validate(load_files(write(manifest))).results} == {True}


@pytest.mark.parametrize("arguments", commands("fleetscale"), ids=" ".join)
def test_commands_have_only_options_that_exist(arguments):
    name, *rest = arguments
    command = typer.main.get_command(make_app()).commands[name]
    if hasattr(command, "commands"):
        command = command.commands[rest.pop(0)]
    assert command.make_context(name, rest).args == []


@pytest.mark.parametrize("program", blocks("python"), ids=lambda text: text.splitlines()[0])
def test_python_examples_run(program, monkeypatch, capsys):
    served = []
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(
        webhooks, "serve", lambda policy, **_: served.append(policy(webhooks.ScaleRequest("u", "game", "ns")))
    )
    exec(program, {})
    assert served or capsys.readouterr().out


@pytest.mark.parametrize("session", blocks("console"), ids=lambda text: text.splitlines()[0])
def test_shown_output_is_real(session, cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, _, output = session.partition("\n")
    assert cli(*shlex.split(command.removeprefix("$ fleetscale"))).stdout == output


def links_in(page):
    return re.findall(r"\]\((?!https:)([^)]+)", page.read_text())


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in links_in(page)]
    assert links
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


def test_every_page_is_listed_in_the_readme_or_in_the_index_of_the_reference():
    indexes = [ROOT / "README.md", DOCS / "reference/README.md"]
    listed = {(index.parent / link.partition("#")[0]).resolve() for index in indexes for link in links_in(index)}
    assert [page.name for page in PAGES if page.resolve() not in listed] == []


def test_every_path_that_a_page_names_exists():
    folders = "autoscaler|benchmarks|crds|deploy|docs|examples|policies|tests|tools|webhooks"
    paths = {path for page in PAGES for path in re.findall(rf"`((?:{folders})/[^` ]*)`", page.read_text())}
    assert "autoscaler/manager.py" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize(("folder", "limit"), [("docs/guide", 8_000), ("docs", 25_000)])
def test_the_manual_stays_short(folder, limit):
    written = [page for page in (ROOT / folder).rglob("*.md") if page not in GENERATED_PAGES]
    words = sum(len(page.read_text().split()) for page in written)
    assert 0 < words <= limit


def test_generated_files_are_up_to_date():
    stale = [path.name for path, text in from_the_source().items() if path.read_text() != text]
    assert stale == [], "run make generate"
