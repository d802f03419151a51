"""Which replica's answer a command gets. The replicas are made up, and time is virtual."""

import asyncio

import pytest

from autoscaler.history.replicas import LEADER_SECONDS, ask_leader
from autoscaler.kube.resources import ApiError, ClusterError
from tests.support.virtual_time import run_virtually


async def leader(_):
    await asyncio.sleep(2)
    return "leader"


async def standby(path):
    if "leader=true" in path:
        raise ApiError(409, "this controller is a standby")
    return "standby"


async def down(_):
    raise ClusterError("connection refused")


async def silent(_):
    await asyncio.Event().wait()


async def answer_and_seconds(replicas):
    return await ask_leader(replicas, "/?"), asyncio.get_running_loop().time()


@pytest.mark.parametrize(
    ("replicas", "answer", "seconds"),
    [
        ([standby, down, silent, leader], "leader", 2),
        ([standby, down], "standby", 0),
        ([silent, standby], "standby", LEADER_SECONDS),
    ],
)
def test_the_leader_answers_or_else_a_standby(replicas, answer, seconds):
    assert run_virtually(answer_and_seconds(replicas)) == (answer, seconds)


def test_with_every_replica_down_it_says_why():
    with pytest.raises(ClusterError, match="connection refused"):
        run_virtually(answer_and_seconds([down, down]))
