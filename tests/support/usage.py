"""Reads a process's CPU time, memory and sockets, and our controller's metrics."""

import re
from pathlib import Path

import aiohttp
import psutil
from prometheus_client.parser import text_string_to_metric_families


def cpu_seconds(process):
    times = psutil.Process(process.pid).cpu_times()
    return times.user + times.system


def megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6


def peak_megabytes(process):
    """Return the most resident memory that it has had. This needs Linux."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6


def sockets(process):
    return len(psutil.Process(process.pid).net_connections("all"))


async def scrape(controller):
    async with aiohttp.ClientSession() as session, session.get(f"{controller.url}/metrics") as response:
        return await response.text()


async def metric(controller, name, **labels):
    """Return the sum of the metric's series that have these labels."""
    lines = "\n".join(line for line in (await scrape(controller)).splitlines() if line.startswith(name))
    samples = (sample for family in text_string_to_metric_families(lines + "\n") for sample in family.samples)
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())
