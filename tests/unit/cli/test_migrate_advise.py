"""`migrate --advise`, whose autoscalers run beside Agones's."""

import yaml

from tests.support.manifests import AGONES_KIND, autoscaler, buffer


def test_it_prints_advisers_and_does_not_say_to_delete_anything(cli, write):
    theirs = autoscaler(buffer(2), api_version=AGONES_KIND)
    theirs["metadata"]["annotations"] = {"meta.helm.sh/release-name": "game"}
    result = cli("migrate", "--advise", "-f", write([theirs, autoscaler(buffer(3), "ours")]))
    assert (result.exit_code, list(yaml.safe_load_all(result.stdout))) == (0, [autoscaler(buffer(2), mode="Advise")])
    assert ("Keep the Agones autoscaler" in result.stderr, "delete" in result.stderr) == (True, False)


def test_one_that_asks_fleetscale_is_left_out(cli, write):
    policy = {"type": "Webhook", "webhook": {"service": {"name": "fleetscale", "namespace": "fleetscale"}}}
    result = cli("migrate", "--advise", "-f", write([autoscaler(policy, api_version=AGONES_KIND)]))
    assert (result.exit_code, result.stdout, "a copy would ask itself" in result.stderr) == (0, "", True)


def test_it_cannot_go_with_fleets(cli, tmp_path):
    result = cli("migrate", "--advise", "--fleets", "--kubeconfig", tmp_path / "absent")
    assert (result.exit_code, result.stdout, "--advise can't go with --fleets" in result.stderr) == (2, "", True)
