"""`migrate --fleets` prints a set that adopts the Fleet, the autoscalers that it needs, and the steps."""

import pytest
import yaml

from autoscaler import load_objects, validate
from tests.support.manifests import AGONES_KIND, SET_REF, autoscaler, buffer, chain, fleet, game_set, webhook

ASKS_US = {"type": "Webhook", "webhook": {"service": {"name": "fleetscale", "namespace": "ops", "path": "scale"}}}


def theirs(policy=None, name="scaler", **spec):
    return autoscaler(policy or buffer(2), name, api_version=AGONES_KIND, **spec)


@pytest.fixture
def migrated(cli, write):
    def migrated(*manifests, flags=()):
        result = cli("migrate", "--fleets", "-f", write(list(manifests)), *flags)
        result.items = list(yaml.safe_load_all(result.stdout))
        result.commands = [line.strip() for line in result.stderr.splitlines() if line.strip().startswith("kubectl")]
        return result

    return migrated


def test_the_set_adopts_the_fleet_and_the_steps_come_in_order(migrated):
    result = migrated(fleet(7, namespace="ns"), theirs(namespace="ns"))
    assert result.items[0]["spec"]["adoptFrom"] == {"fleet": "game"}
    assert result.stderr.splitlines()[1:] == [
        "To move without ending a match:",
        "  1. Apply these manifests, and leave the Fleet in place.",
        "  2. Delete Agones's autoscaler. The set waits until then.",
        "     kubectl delete fleetautoscalers.autoscaling.agones.dev scaler -n ns",
        "  3. Wait until the set has taken over the Fleet's servers.",
        "     kubectl wait fss/game --for=condition=Adopted --timeout=10m -n ns",
        "  4. Only then delete the Fleet, the ordinary way. Deleting or pruning it sooner can end its matches.",
        "     kubectl delete fleets.agones.dev game -n ns",
    ]
    rows = validate(load_objects([fleet(namespace="ns"), *result.items])).results
    assert [(row.valid, row.warnings) for row in rows] == [(True, [])] * 2


@pytest.mark.parametrize("namespace", [None, "games"])
def test_the_manifests_and_the_commands_agree_on_the_namespace(migrated, namespace):
    result = migrated(fleet(), theirs(), flags=["-n", namespace] if namespace else [])
    assert [each["metadata"].get("namespace") for each in result.items] == [namespace] * 2
    assert [each.partition(" -n ")[2] or None for each in result.commands] == [namespace] * 3


def test_with_several_fleets_every_wait_comes_before_any_fleet_is_deleted(migrated):
    result = migrated(fleet(1, "a"), fleet(1, "b"), theirs(fleetName="b"))
    assert [each.split()[2] for each in result.commands][1:] == ["fss/a", "fss/b", *["fleets.agones.dev"] * 2]


def test_our_own_autoscaler_is_pointed_at_the_set_and_not_deleted(migrated):
    result = migrated(fleet(7), autoscaler(buffer(2)))
    assert "replicas" not in result.items[0]["spec"]
    assert result.items[1]["spec"] == {"scaleTargetRef": SET_REF, "policy": buffer(2), "fleetName": None}
    assert [each.split()[1] for each in result.commands] == ["wait", "delete"]


@pytest.mark.parametrize("name", ["scaler", "other"])
def test_ours_is_kept_where_agoness_has_not_been_deleted_yet(migrated, name):
    result = migrated(fleet(), theirs(buffer(9), name), autoscaler(buffer(2)))
    assert [each["spec"]["policy"] for each in result.items[1:]] == [buffer(2)]
    assert result.commands[0].endswith(f"autoscaling.agones.dev {name}")


def test_an_autoscaler_that_agones_asks_takes_over_from_it(migrated):
    result = migrated(fleet(7), theirs(chain(us=ASKS_US, fallback=buffer(9))), autoscaler(buffer(2), mode="Advise"))
    assert [(each["spec"]["mode"], each["spec"]["policy"]) for each in result.items[1:]] == [("Apply", buffer(2))]
    assert "mode is now Apply" in result.stderr


def test_one_that_only_looks_on_goes_on_advising(migrated):
    result = migrated(fleet(), theirs(webhook()), autoscaler(buffer(2), "trial", mode="Advise"))
    modes = {each["metadata"]["name"]: each["spec"].get("mode") for each in result.items[1:]}
    assert modes == {"scaler": None, "trial": "Advise"}


def test_one_that_looks_on_under_the_same_name_is_replaced_with_a_warning(migrated):
    result = migrated(fleet(), theirs(buffer(9)), autoscaler(buffer(2), mode="Advise"))
    assert [(each["spec"]["mode"], each["spec"]["policy"]) for each in result.items[1:]] == [("Apply", buffer(9))]
    assert "applying this overwrites that one" in result.stderr


@pytest.mark.parametrize(
    ("others", "status"),
    [
        ([autoscaler(buffer(2), mode="Advise")], 0),
        ([theirs(buffer(0))], 1),
        ([theirs(), autoscaler(buffer(2), fleetName="another")], 1),
    ],
    ids=["only advice", "an invalid autoscaler", "a name that is taken"],
)
def test_a_set_that_nothing_would_size_keeps_the_fleets_size(migrated, others, status):
    result = migrated(fleet(7), *others)
    assert (result.exit_code, result.items[0]["spec"]["replicas"]) == (status, 7)
    assert "the set would stay at 7 replicas" in result.stderr


def test_a_fleet_with_neither_a_size_nor_an_autoscaler_draws_a_warning(migrated):
    assert "the set would stay at 0 replicas" in migrated(fleet()).stderr
    assert "warning" not in migrated(fleet(3)).stderr


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"type": "", "rollingUpdate": None}, {}),
        ({"type": "Recreate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": "150%"}}, {"type": "Recreate"}),
        (
            {"rollingUpdate": {"maxSurge": "5", "maxUnavailable": "05%"}},
            {"rollingUpdate": {"maxSurge": "5%", "maxUnavailable": "5%"}},
        ),
        ({"rollingUpdate": {"maxSurge": 5, "maxUnavailable": "10%"}},) * 2,
    ],
)
def test_a_strategy_keeps_the_meaning_that_it_has_in_agones(migrated, written, expected):
    result = migrated(fleet(1, strategy=written))
    assert (result.exit_code, result.items[0]["spec"]["strategy"]) == (0, expected)


def test_a_strategy_that_agones_refuses_is_an_error_with_no_steps(migrated):
    result = migrated(fleet(1, strategy={"rollingUpdate": {"maxSurge": "lots"}}))
    assert (result.exit_code, result.items, result.commands) == (1, [], [])
    assert "spec.strategy.rollingUpdate.maxSurge" in result.stderr


def test_a_name_over_63_characters_is_one_error_that_hides_no_other_fleet(migrated):
    result = migrated(fleet(1, "a" * 64), fleet(1, "b" * 63), theirs(name="c" * 100, fleetName="b" * 63))
    assert (result.exit_code, [each["metadata"]["name"] for each in result.items]) == (1, ["b" * 63, "c" * 100])
    (error,) = [line for line in result.stderr.splitlines() if line.startswith("error")]
    assert "input.yaml:4: metadata.name: must be at most 63 characters" in error


def test_a_second_run_prints_only_the_steps_that_are_left(migrated):
    result = migrated(fleet(0), theirs(), *migrated(fleet(7), theirs()).items)
    assert (result.exit_code, result.items, len(result.commands)) == (0, [], 3)
    assert "  1. Delete Agones's autoscaler" in result.stderr


def test_a_set_of_the_same_name_is_not_overwritten(migrated):
    result = migrated(fleet(7), game_set(3))
    assert (result.exit_code, result.items) == (1, [])
    assert "give it adoptFrom: {fleet: game}" in result.stderr


def test_a_slip_in_the_fleets_template_is_pointed_out_on_its_line(migrated):
    manifest = fleet()
    manifest["spec"]["template"]["spec"]["prots"] = []
    assert "input.yaml:13: spec.template.spec.prots: unknown field" in migrated(manifest).stderr
