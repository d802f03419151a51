"""What becomes of the page's tests on a machine with no browser."""

import shutil
import subprocess
import sys

import pytest

from tests.support.shared import ROOT


@pytest.fixture
def run_page_tests(tmp_path):
    """Runs the tests of the page with an empty cache, and nothing in PATH but a shell."""
    (tmp_path / "sh").symlink_to(shutil.which("sh"))

    def run_page_tests(**variables):
        variables |= dict.fromkeys(("PATH", "HOME", "APPLICATIONS"), str(tmp_path))
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            "tests/integration/simulation/test_page.py",
        ]
        return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)

    return run_page_tests


def test_they_are_skipped_with_one_line(run_page_tests):
    done = run_page_tests()
    assert done.returncode == 0
    assert done.stdout.count("Found no browser") == 1


def test_in_ci_they_fail(run_page_tests):
    done = run_page_tests(CI="true")
    assert done.returncode == 1
    assert "Found no browser" in done.stdout
