"""`fleetscale gateway` refuses flags that would leave it open or unusable."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from autoscaler.cli import signals
from autoscaler.cli.app import make_app

UPSTREAM = "--upstream=https://127.0.0.1:1"
LOCAL = "--listen=127.0.0.1:1"
OWN = "--tls-cert=a --tls-key=b"


@pytest.fixture
def invoke(monkeypatch):
    """Runs the command up to where it would start serving."""
    monkeypatch.setattr(signals, "run_until_signalled", lambda _: True)
    monkeypatch.setattr("autoscaler.cli.gateway.start_logging", lambda *_: None)
    return lambda flags: CliRunner().invoke(make_app("gateway"), ["gateway", *flags.split()])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (f"{UPSTREAM} --listen=:1", "beyond loopback, give --tls-cert"),
        (f"{UPSTREAM} {LOCAL} --grpc-listen=0.0.0.0:2", "beyond loopback, give --tls-cert"),
        (f"{UPSTREAM} {LOCAL} {OWN}", "give --client-ca to check clients"),
        (f"{UPSTREAM} {LOCAL} --client-ca=c", "--client-ca needs --tls-cert"),
        (f"{UPSTREAM} {LOCAL} --tls-cert=a", "need each other"),
        (f"{UPSTREAM} {LOCAL} {OWN} --client-ca=c --disable-mtls", "contradicts"),
        (f"{UPSTREAM} {LOCAL} {OWN} --client-ca=c --disable-tls", "contradicts"),
        (f"{UPSTREAM} {LOCAL} --upstream-name=", "needs --upstream-ca"),
        (f"{UPSTREAM} {LOCAL} --grpc-upstream=http://allocator.invalid", "needs --disable-upstream-tls"),
        (f"--upstream=http://127.0.0.1:1 {LOCAL} --upstream-ca=c", "would go unused"),
        (f"--upstream=allocator.invalid:443 {LOCAL}", "must be https://HOST"),
        (f"{UPSTREAM}/gameserverallocation {LOCAL}", "must be https://HOST"),
        (f"--upstream=https://127.0.0.1:99999 {LOCAL}", "must be https://HOST"),
        (f"{UPSTREAM} {LOCAL} --max-wait=45", "is not a duration"),
        (f"{UPSTREAM} {LOCAL} --retry-window=-1s", "is not between 0s and 1h"),
        (f"{UPSTREAM} {LOCAL} -n Games", "is not a namespace's name"),
    ],
)
def test_bad_flags_are_refused_with_the_cause(invoke, flags, complaint):
    result = invoke(flags)
    assert result.exit_code == 2
    assert complaint in " ".join(result.output.split())


@pytest.mark.parametrize(
    "flags",
    [
        "--upstream=http://localhost:1 --listen=[::1]:1",
        f"{UPSTREAM} --listen=:1 {OWN} --client-ca=c --upstream-name= --upstream-ca=d",
        f"{UPSTREAM} --listen=:1 {OWN} --disable-mtls",
        "--upstream=http://allocator.invalid --listen=:1 --disable-tls --disable-upstream-tls",
    ],
)
def test_good_flags_are_taken(invoke, flags):
    assert invoke(flags).exit_code == 0


def test_no_other_command_loads_grpc_or_protobuf():
    program = (
        "import sys, autoscaler.manager, autoscaler.cli.app as app; app.make_app(); "
        "print([name for name in sys.modules if name in ('grpc', 'google.protobuf')])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
