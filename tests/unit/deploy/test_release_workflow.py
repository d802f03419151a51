"""The release workflow is checked here, but only GitHub can run it."""

import shlex
from string import Template

import yaml

from tools.chart import ROOT
from tools.release.command import make_parser
from tools.release.plan import PLATFORMS, parse_platforms, parse_registry

PATH = ROOT / ".github/workflows/release.yaml"
WORKFLOW = yaml.safe_load(PATH.read_text())
JOB = WORKFLOW["jobs"]["release"]
SCRIPTS = [step["run"] for step in JOB["steps"] if "run" in step]


def test_it_has_only_the_permissions_to_publish():
    assert WORKFLOW["permissions"] == {}
    assert JOB["permissions"] == {"contents": "write", "packages": "write"}


def test_github_pastes_no_text_into_a_script():
    assert [script for script in SCRIPTS if "${{" in script] == []


def test_the_command_takes_its_arguments_and_publishes_under_the_owner():
    variables = {"GITHUB_REF_NAME": "v1.2.0", "GITHUB_REPOSITORY_OWNER": "Acme", "GITHUB_REPOSITORY": "Acme/scaler"}
    words = shlex.split(Template(SCRIPTS[-1]).substitute(variables))
    assert words[:3] == [".venv/bin/python", "-m", "tools.release"]
    options = make_parser().parse_args(words[3:])
    assert options.push
    assert options.tag == "v1.2.0"
    assert options.github == "Acme/scaler"
    assert parse_registry(options.registry) == "ghcr.io/acme"
    assert parse_platforms(options.platforms) == PLATFORMS
