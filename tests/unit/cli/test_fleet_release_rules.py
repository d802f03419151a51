"""What `validate` and `migrate` make of an autoscaler's `spec.release`."""

import pytest
import yaml

from tests.support.manifests import AGONES_KIND, autoscaler, buffer, fleet, game_set, set_autoscaler

ROLL_BACK = {"rollBack": True}


def test_agones_kind_has_no_such_field(cli, write):
    result = cli("validate", "-f", write([fleet(1), autoscaler(buffer(1), api_version=AGONES_KIND, release=ROLL_BACK)]))
    assert "spec.release: Agones does not have this field" in result.output


@pytest.mark.parametrize(
    ("manifests", "caution"),
    [
        ([fleet(1), autoscaler(buffer(1), release=ROLL_BACK)], None),
        ([fleet(1), autoscaler(buffer(1), mode="Advise", release={"progressDeadlineSeconds": 60})], None),
        ([fleet(1), autoscaler(buffer(1), mode="Advise", release=ROLL_BACK)], "does nothing in Advise mode"),
        ([game_set(), set_autoscaler(buffer(1), release=ROLL_BACK)], "does nothing for a GameServerSet"),
    ],
)
def test_validate_says_where_it_does_nothing(cli, write, manifests, caution):
    result = cli("validate", "-f", write(manifests))
    assert result.exit_code == 0
    assert caution in result.output if caution else "spec.release" not in result.output


def test_a_move_to_a_set_takes_the_deadline_along_and_leaves_the_rest_out(cli, write):
    scaler = autoscaler(buffer(1), release=ROLL_BACK | {"progressDeadlineSeconds": 1200})
    result = cli("migrate", "--fleets", "-f", write([fleet(1), scaler]))
    heir, moved = (manifest["spec"] for manifest in yaml.safe_load_all(result.stdout))
    assert heir["strategy"] == {"progressDeadlineSeconds": 1200}
    assert "release" not in moved
    assert "release is left out" in result.stderr
