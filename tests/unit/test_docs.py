"""What the README, the manual and the examples show is what happens."""

import re
import shlex

import pytest
import typer
import yaml

import webhooks
from autoscaler import load_files, validate
from autoscaler.cli.app import make_app
from tests.support.shared import ROOT
from tools.chart import helm, render
from tools.generate import from_the_source

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in PAGES for block in pattern.findall(page.read_text())]


def commands(program):
    """The arguments of each use of a program in a shell block, up to any pipe or redirection."""
    lines = [line for block in blocks("sh") for line in block.replace("\\\n", " ").splitlines()]
    uses = [re.match(rf"(?:.*\| )?{program} (.*?)(?: (?:2>&1 )?[|>] .*)?$", line) for line in lines]
    return [shlex.split(use[1], comments=True) for use in uses if use]


VALUES = [each for each in blocks("yaml") if each.startswith("# values.yaml")]
MANIFESTS = [each for each in blocks("yaml") if each not in VALUES]


def test_the_examples_are_valid_and_draw_no_warning():
    rows = validate(load_files(ROOT / "examples")).results
    assert rows
    assert [(row.errors, row.warnings) for row in rows] == [([], [])] * len(rows)


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda _: "")
def test_manifests_are_valid(manifest, write):
    assert {row.valid for row in validate(load_files(write(manifest))).results} == {True}


async def test_the_api_server_accepts_each_of_our_objects_in_the_manual_and_the_examples(kubectl, write):
    texts = MANIFESTS + [path.read_text() for path in ROOT.glob("examples/**/*.yaml")]
    ours = [each for text in texts for each in yaml.safe_load_all(text) if each["apiVersion"] == "fleetscale.dev/v1"]
    for each in ours:
        each["metadata"].pop("namespace", None)
    done = await kubectl("create", "--dry-run=server", "--validate=strict", "-f", write(ours))
    assert (done.stderr, len(done.stdout.splitlines())) == ("", len(ours))


@pytest.mark.parametrize("values", VALUES, ids=lambda _: "")
async def test_chart_values_render(values):
    assert re.search("kind: (Deployment|StatefulSet)", await render("fleetscale", yaml.safe_load(values)))


async def test_the_helm_install_command_renders(monkeypatch):
    monkeypatch.chdir(ROOT)
    (arguments,) = [each[1:] for each in commands("helm") if each[0] == "install"]
    assert "registry.example/fleetscale:" in await helm("template", *arguments, "--kube-version", "1.34.0")


@pytest.mark.parametrize("arguments", commands("fleetscale"), ids=" ".join)
def test_commands_have_only_options_that_exist(arguments):
    command, (name, *rest) = typer.main.get_command(make_app()), arguments
    command = command.commands[name]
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


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https:)([^)]+)", page.read_text())]
    assert links
    assert [link for page, link in links if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []


def test_every_path_that_a_page_names_exists():
    folders = "autoscaler|benchmarks|crds|deploy|docs|examples|policies|tests|tools|webhooks"
    paths = {path for page in PAGES for path in re.findall(rf"`((?:{folders})/[^` ]*)`", page.read_text())}
    assert "autoscaler/manager.py" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_generated_files_are_up_to_date():
    assert [path.name for path, text in from_the_source().items() if path.read_text() != text] == [], (
        "run make generate"
    )
