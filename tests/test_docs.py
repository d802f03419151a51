"""What the README, the manual and the examples show is what happens."""

import re
import shlex

import pytest

from autoscaler import load_files, validate
from tests.support.shared import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in PAGES for block in pattern.findall(page.read_text())]


def test_the_examples_are_valid_and_draw_no_warning():
    rows = validate(load_files(ROOT / "examples")).results
    assert rows
    assert [(row.errors, row.warnings) for row in rows] == [([], [])] * len(rows)


@pytest.mark.parametrize("manifest", blocks("yaml"), ids=lambda _: "")
def test_manifests_are_valid(manifest, write):
    assert {row.valid for row in validate(load_files(write(manifest))).results} == {True}


@pytest.mark.parametrize("session", blocks("console"), ids=lambda text: text.splitlines()[0])
def test_shown_output_is_real(session, cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, _, output = session.partition("\n")
    assert cli(*shlex.split(command.removeprefix("$ fleetscale"))).stdout == output


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
