"""The release command's spellings of versions and registries."""

import pytest
import yaml

from tools.chart import CHART, ROOT
from tools.release import files
from tools.release.plan import ReleaseError, parse_registry
from tools.version import VersionError, outdated_copies, parse_version, read_version


@pytest.mark.parametrize(
    ("python", "semver"),
    [("0.10.0", "0.10.0"), ("1.2.0a0", "1.2.0-alpha.0"), ("1.2.0b2", "1.2.0-beta.2"), ("1.2.0rc10", "1.2.0-rc.10")],
)
def test_a_version_has_a_spelling_for_helm(python, semver):
    version = parse_version(python)
    assert version.semver == semver
    assert version.is_prerelease == (python != semver)


@pytest.mark.parametrize("text", ["1.2", "v1.2.0", "1.02.0", "1.2.0-rc.1", "1.2.0.dev1", "1.2.0.post1", "1.2.0+x", ""])
def test_other_versions_are_refused(text):
    with pytest.raises(VersionError, match="write it as"):
        parse_version(text)


@pytest.mark.parametrize(
    ("text", "registry"),
    [("GHCR.example/Acme--Games/", "ghcr.example/acme--games"), ("localhost:5000", "localhost:5000")],
)
def test_a_registry_is_put_in_lower_case(text, registry):
    assert parse_registry(text) == registry


@pytest.mark.parametrize(
    "text", ["", "acme", "oci://r.example/a", "r.example//a", "r.example/a-", "r.example/a:1", "r.example/" + "a" * 240]
)
def test_a_bad_registry_is_refused(text):
    with pytest.raises(ReleaseError, match="--registry"):
        parse_registry(text)


@pytest.mark.parametrize("old", ["", ' ""', " old"])
def test_naming_the_image_changes_nothing_else_in_the_values(old):
    values = "other: {{repository: x}}\nimage:\n  # Café\n  repository:{}\n  tag: ''\n"
    assert files.with_repository(values.format(old), "r.example/a") == values.format(' "r.example/a"')


def test_every_copy_of_the_version_is_up_to_date():
    assert list(outdated_copies(ROOT)) == [], "run make generate"
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == read_version(ROOT).semver
