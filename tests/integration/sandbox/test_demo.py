"""The demo as a user runs it, on the minimal CRDs."""

import os
import pty
import re
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest


def start(tmp_path, seconds, output=subprocess.PIPE):
    command = [sys.executable, "-m", "autoscaler", "demo", "--seconds", str(seconds)]
    return subprocess.Popen(command, stdout=output, text=True, env=os.environ | {"TMPDIR": str(tmp_path)})


def leftovers(tmp_path):
    processes = subprocess.check_output(["ps", "-eww", "-o", "args"], text=True).splitlines()
    return [line for line in processes if str(tmp_path) in line] + list(tmp_path.iterdir())


@pytest.mark.alone
def test_the_fleet_follows_the_wave_runs_out_meets_a_surge_and_nothing_is_left(tmp_path):
    with start(tmp_path, 3) as demo:
        output = demo.stdout.read()
    assert demo.returncode == 0
    assert "6 served, 0 turned away, 0 interrupted" in output
    assert re.search(r"6 servers, up to 12, and back to 6", output)
    assert re.search(r"30 served, \d+ turned away, 0 interrupted", output)
    assert re.search(r"It was at its maximum of 30; \d+ may have served them, at a rough guess. \(AtMaximum\)", output)
    without, with_gateway = map(float, re.findall(r"([\d.]+) s at most", output))
    assert with_gateway < without
    assert "\x1b" not in output
    assert leftovers(tmp_path) == []


@pytest.mark.alone
def test_on_a_terminal_the_dashboard_shows_the_shortage_until_ctrl_c(tmp_path):
    ours, theirs = pty.openpty()
    with start(tmp_path, 1, theirs) as demo, open(ours) as screen:
        os.close(theirs)
        try:
            link = re.search(r"http://[^\s\x1b]+", next(line for line in screen if "See it in" in line))[0]
            with build_opener(ProxyHandler({})).open(link) as page:
                assert "It was at its maximum of 30" in page.read().decode()
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 0
    assert leftovers(tmp_path) == []


def test_stopping_it_midway_leaves_nothing(tmp_path):
    with start(tmp_path, 60) as demo:
        next(line for line in demo.stdout if "Starting the real controller" in line)
        assert leftovers(tmp_path)
        demo.send_signal(signal.SIGTERM)
        demo.stdout.read()
    assert demo.returncode == 130
    assert leftovers(tmp_path) == []
