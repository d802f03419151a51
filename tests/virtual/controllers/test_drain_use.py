"""A drain tells a server in use as the autoscaler does. The API server is a stand-in."""

import pytest

from autoscaler.operations.cordon import Operator
from autoscaler.operations.drain import Drainer
from tests.support.api_stand_in import ApiStandIn
from tests.support.manifests import autoscaler, buffer, fleet, server
from tests.support.virtual_time import in_virtual_time


@pytest.mark.parametrize("key", ["players", "misspelt"])
@pytest.mark.parametrize(("players", "state"), [(3, "Ready"), (0, "Shutdown")])
@in_virtual_time
async def test_a_server_with_players_stays_even_if_it_lacks_the_key_that_is_named(key, players, state):
    api = ApiStandIn(lambda old, new: None)
    api.put("fleets", fleet(1, capacity=10))
    api.put("fleetautoscalers", autoscaler(buffer(1), scaleDown={"occupiedKeys": [key]}))
    api.put("gameservers", server("lobby", count=players, capacity=10))
    operator = Operator(api)

    await Drainer(operator, at_once=True).step(*await operator.named("ns", ["lobby"]))

    assert api.objects["gameservers"]["lobby"]["status"]["state"] == state
