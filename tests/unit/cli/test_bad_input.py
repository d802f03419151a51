"""Commands that need a cluster refuse bad input before they ask one."""

import asyncio
import socket

import pytest


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("game", "give both --min and --for"),
        ("game --min 5", "give both --min and --for"),
        ("game --release --min 5", "--release takes none"),
        ("game --release --force", "--release takes none"),
        ("game --min 0 --for 1h", "use --release"),
        ("game --min 2147483648 --for 1h", "must be from 1 to"),
        ("game --min 5 --for 0", "from 1s to 168h"),
        ("game --min 5 --for -1h", "from 1s to 168h"),
        ("game --min 5 --for 168h1s", "from 1s to 168h"),
        ("game --min 5 --for 2d", "a day is 24h"),
        pytest.param(f"game --min 5 --for 1h --reason {'x' * 201}", "may have 200 characters", id="long reason"),
        ("a/b/c --release", "not the name of an object"),
        ("a/game --release -n b", "but --namespace is"),
    ],
)
def test_bad_input_is_refused_before_any_request(cli, tmp_path, arguments, said):
    result = cli("hold", *arguments.split(), "--kubeconfig", tmp_path / "absent")
    assert (result.exit_code, said in result.stderr) == (2, True)


@pytest.mark.parametrize("timeout", ["10", "1d", "-5m", ""])
def test_a_bad_timeout_exits_with_2(cli, tmp_path, timeout):
    result = cli("release", "status", "game", f"--timeout={timeout}", "--kubeconfig", tmp_path / "none")
    assert (result.exit_code, "--timeout" in result.stderr) == (2, True)


async def test_a_busy_port_is_named_with_the_way_out(cli, responder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        options = "--port", port, "--controller", responder.url, "--kubeconfig", tmp_path / "none"
        result = await asyncio.to_thread(cli, "dashboard", *options)
    assert result.exit_code == 2
    assert f"can't listen on 127.0.0.1:{port}: address already in use; choose another with --port" in result.stderr
