"""Fixtures that need no other program. Those that do are in the folders whose tests may use them."""

import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from autoscaler.cli.app import make_app
from crds.fields.policy import Policy
from tests.support.peer.isolated import is_isolated
from tests.support.real_controllers import PROGRAMS
from tests.support.responder import responding
from webhooks import ScaleRequest
from webhooks.client.callouts import Caller
from webhooks.client.hosts import HostRules
from webhooks.client.http import Http

pytest.register_assert_rewrite("tests.support.move_scenarios", "tests.support.deletion_scenarios")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """A platform's real controller may listen anywhere, so a run with one starts anew where there is only loopback."""
    if any(PROGRAMS.values()) and not is_isolated():
        again = [sys.executable, "-m", "pytest", *config.invocation_params.args]
        return subprocess.call([sys.executable, "-m", "tests.support.peer.isolated", *again])
    return None


@pytest.fixture
def write(tmp_path):
    """Saves text, bytes or a list of manifests, and returns the file's path."""

    def write(content, name="input.yaml"):
        if isinstance(content, list):
            content = yaml.safe_dump_all(content, sort_keys=False)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write


@pytest.fixture
def cli():
    """Runs a command. With `-o json`, the result has the parsed output as `.json`."""

    def cli(*arguments, stdin=None):
        result = CliRunner().invoke(make_app(), [str(each) for each in arguments], input=stdin, catch_exceptions=False)
        result.json = json.loads(result.stdout) if "json" in arguments else None
        return result

    return cli


@pytest.fixture
async def responder():
    async with responding() as responder:
        yield responder


@pytest.fixture
async def ask():
    """Makes the callout of a policy, given as in a manifest, with one client for the whole test."""
    secrets = {}

    async def read_secret(name):
        return secrets[name]

    async with Http(HostRules()) as http:
        caller = Caller(http, read_secret)

        def ask(policy):
            return caller.ask(Policy.model_validate(policy).nodes[0], ScaleRequest("the-uid", "game", "ns"))

        ask.secrets = secrets
        yield ask
        caller.close()
