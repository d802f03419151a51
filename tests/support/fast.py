"""Gives pytest the option `--fast`, which leaves out the tests that need a cluster, a browser, Helm or Prometheus.

A test that gets a cluster or a browser from a fixture is deselected. One that starts a program of the sandbox in any
other way is skipped at that point. So a new test needs no mark, unless it does that in a child process.
"""

import pytest

from autoscaler.sandbox import binaries

_FIXTURES = {"plane", "tab"}
# These run the demo or pytest in a child process, where the skip does not reach.
_FILES = {"test_demo.py", "test_browser_setup.py"}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--fast", action="store_true", help="leave out what needs a cluster, browser, Helm or Prometheus")


def _is_slow(item: pytest.Item) -> bool:
    return not _FIXTURES.isdisjoint(getattr(item, "fixturenames", ())) or item.path.name in _FILES


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("fast"):
        config.hook.pytest_deselected(items=list(filter(_is_slow, items)))
        items[:] = [item for item in items if not _is_slow(item)]


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("fast"):
        # Every program of the sandbox is looked up in this folder before it is started.
        patch = pytest.MonkeyPatch()
        patch.setattr(binaries, "cache_folder", lambda: pytest.skip("needs a program of the sandbox"))
        config.add_cleanup(patch.undo)
