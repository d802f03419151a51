"""The demo as a user runs it, on the minimal CRDs, and with no terminal."""

import os
import re
import signal
import subprocess
import sys


def start(tmp_path, seconds):
    command = [sys.executable, "-m", "autoscaler", "demo", "--seconds", str(seconds)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(tmp_path)})


def leftovers(tmp_path):
    processes = subprocess.check_output(["ps", "-eww", "-o", "args"], text=True).splitlines()
    return [line for line in processes if str(tmp_path) in line] + list(tmp_path.iterdir())


def test_the_fleet_follows_the_wave_and_nothing_is_left(tmp_path):
    with start(tmp_path, 3) as demo:
        output = demo.stdout.read()
    assert demo.returncode == 0
    assert "6 served, 0 turned away, 0 interrupted" in output
    assert re.search(r"6 servers, up to 12, and back to 6", output)
    assert "\x1b" not in output
    assert leftovers(tmp_path) == []


def test_stopping_it_midway_leaves_nothing(tmp_path):
    with start(tmp_path, 60) as demo:
        next(line for line in demo.stdout if "Starting the real controller" in line)
        assert leftovers(tmp_path)
        demo.send_signal(signal.SIGTERM)
        demo.stdout.read()
    assert demo.returncode == 130
    assert leftovers(tmp_path) == []
