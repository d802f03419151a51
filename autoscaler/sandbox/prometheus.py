"""Runs a real Prometheus on loopback."""

import json
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from autoscaler.sandbox.binaries import PROMETHEUS, install
from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports


@asynccontextmanager
async def running_prometheus(
    scrape: Sequence[str] = (),
    bcrypt_by_user: Mapping[str, str] | None = None,
    login: str = "",
    rules: Sequence[Path] = (),
) -> AsyncIterator[str]:
    """Start a Prometheus that scrapes each HOST:PORT every second, and yield its URL.

    If there are users, `login` must be one of them, as USER:PASSWORD.
    """
    programs = await install(PROMETHEUS)
    address = f"{LOOPBACK}:{free_ports(1)[0]}"
    job = {"job_name": "sandbox", "scrape_interval": "1s", "static_configs": [{"targets": list(scrape)}]}
    config = {"global": {"evaluation_interval": "1s"}, "scrape_configs": [job], "rule_files": list(map(str, rules))}
    with tempfile.TemporaryDirectory(prefix="fleetscale-") as name:
        folder = Path(name)
        (folder / "prometheus.yaml").write_text(json.dumps(config))
        (folder / "web.yaml").write_text(json.dumps({"basic_auth_users": bcrypt_by_user or {}}))
        command = [
            str(programs / "prometheus"),
            f"--config.file={folder}/prometheus.yaml",
            f"--web.config.file={folder}/web.yaml",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address={address}",
        ]
        user = f"{login}@" if login else ""
        with Process(command, folder / "prometheus.log") as prometheus:
            await prometheus.wait_until(lambda: answers(f"http://{user}{address}/-/ready"))
            yield f"http://{address}"
