"""What `what-if` shows of a release, and what `validate` says of its settings."""

import pytest

from autoscaler import load_objects, validate
from autoscaler.platforms.fleet_templates import fleet_revision
from crds.gameserverset import Template
from crds.labels import REVISION_LABEL
from tests.support.decisions import decision, set_pass
from tests.support.manifests import autoscaler, buffer, child, fleet, game_set, set_autoscaler, template

OLD, NEW = (Template.model_validate(template(image)).revision for image in ("game:1", "game:2"))
RELEASED = {"release": {"number": 1, "revision": OLD, "lastGoodRevision": OLD, "proven": True}}


def servers(revision, state, number):
    return [child(f"{revision}-{state}-{n}".lower(), state, labels={REVISION_LABEL: revision}) for n in range(number)]


def test_a_new_template_is_planned_within_the_trials_first_limit():
    busy = *servers(OLD, "Allocated", 60), *servers(OLD, "Ready", 40)
    strategy = {"rollingUpdate": {"maxSurge": "100%"}}
    row = set_pass(game_set(100, image="game:2", status=RELEASED, strategy=strategy), *busy)
    assert (row.release["trialLimit"], row.release["steps"]) == (4, [])
    assert "allows 4 new servers in use at first" in row.release["facts"][0]
    untried = set_pass(
        game_set(100, image="game:2", status=RELEASED, strategy=strategy | {"abortOn": {"trial": "0s"}}), *busy
    )
    assert (untried.release["trialLimit"], 4 <= row.create < untried.create) == (None, True)


def test_a_trial_under_way_keeps_its_limit_and_the_controllers_sentence():
    release = {"number": 2, "revision": NEW, "fromRevision": OLD, "lastGoodRevision": OLD, "proven": True}
    release |= {"phase": "Progressing", "onTrial": True, "trialLimit": 9, "message": "It has seen 2 min."}
    busy = *servers(OLD, "Allocated", 54), *servers(NEW, "Allocated", 6), *servers(OLD, "Ready", 40)
    row = set_pass(game_set(100, image="game:2", status={"release": release}), *busy)
    assert (row.create, row.release["trialLimit"], row.release["message"]) == (3, 9, "It has seen 2 min.")


def test_a_sleeping_set_starts_one_server_to_try_a_template():
    row = set_pass(game_set(0, image="game:2", status=RELEASED | {"replicas": 0}))
    assert (row.create, row.release["phase"]) == (1, "Verifying")
    assert "tries revision" in row.release["message"]


def test_a_fleets_verdict_is_shown_with_its_matches(cli, write):
    revision = fleet_revision(fleet(1)["spec"]["template"])
    status = {
        "release": {"number": 1, "revision": revision, "phase": "Unhealthy", "message": "It is bad."},
        "outcomes": {"release": 1, "new": {"broken": 4, "inUse": 1}},
    }
    scaler = autoscaler(buffer(1)) | {"status": status}
    shown = " ".join(cli("what-if", "-f", write([fleet(1), scaler])).stdout.split())
    assert "Release Unhealthy: It is bad." in shown
    assert f"{revision} (new) All 1 0 4 0" in shown
    changed = fleet(1, template=template("game:3"))
    changed["metadata"]["uid"] = "stored"
    assert decision(changed, scaler).release.phase == "Verifying"


@pytest.mark.parametrize(
    "status", ["text", {"release": 1}, {"release": {"number": 1}, "conditions": [1, {"type": []}], "outcomes": []}]
)
def test_a_status_that_cannot_be_read_does_not_stop_the_dry_run(status):
    assert decision(fleet(1), autoscaler(buffer(1)) | {"status": status}).error is None
    assert set_pass(game_set(1, status=status)).create == 1


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (game_set(strategy={"abortOn": {"trial": "10s"}}), "10s counts as absent"),
        (game_set(strategy={"abortOn": {"trial": "5m", "enabled": False}}), "abortOn.enabled is false"),
        (game_set(strategy={"type": "Recreate", "abortOn": {"trial": "5m"}}), "Recreate has no trial"),
        (game_set(strategy={"abortOn": {"trial": "soon"}}), "abortOn.trial"),
        (autoscaler(buffer(1), mode="Advise", release={"rollBack": True}), "does nothing in Advise mode"),
        (set_autoscaler(buffer(1), release={"rollBack": True}), "it is for an Agones Fleet"),
        (autoscaler(buffer(1), release={"rollback": True}), "rollBack"),
        (autoscaler(buffer(1), release={"progressDeadlineSeconds": 0}), "progressDeadlineSeconds"),
    ],
)
def test_validate_names_a_setting_that_is_wrong_or_does_nothing(manifest, words):
    (row,) = validate(load_objects([manifest])).results
    assert words in " ".join(map(str, [*row.errors, *row.warnings]))


def test_validate_lets_the_former_default_be_in_a_stored_set():
    stored = game_set(strategy={"abortOn": {"trial": "10s"}})
    stored["metadata"]["uid"] = "stored"
    assert validate(load_objects([stored])).results[0].warnings == []
