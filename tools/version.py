"""The project's version. Its one source is pyproject.toml, and `make generate` copies it to where else it appears."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

_NUMBER = "(?:0|[1-9][0-9]*)"
# Only the forms that PEP 440 and SemVer put in the same order. They disagree about .dev and .post, for example.
_VERSION = re.compile(rf"(?P<base>{_NUMBER}\.{_NUMBER}\.{_NUMBER})(?:(?P<phase>a|b|rc)(?P<number>{_NUMBER}))?")
_PHASES = {"a": "alpha", "b": "beta", "rc": "rc"}
_IN_CHART = re.compile(r"^(version|appVersion): .*$", re.MULTILINE)
_IN_IMAGE_NAME = re.compile(r"(?<=\bfleetscale:)\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?")


class VersionError(Exception):
    """The version can't be read, or can't be given to a chart and an image."""


@dataclass(frozen=True)
class Version:
    """One version in both spellings: 1.2.0rc1 for Python, and 1.2.0-rc.1 for Helm, the image and git."""

    python: str
    semver: str

    @property
    def tag(self) -> str:
        return f"v{self.semver}"

    @property
    def is_prerelease(self) -> bool:
        return "-" in self.semver


def parse_version(text: str) -> Version:
    match = _VERSION.fullmatch(text)
    if not match:
        raise VersionError(
            f"the version in pyproject.toml is {text!r}: write it as 1.2.0, 1.2.0a1, 1.2.0b1 or 1.2.0rc1"
        )
    if not match["phase"]:
        return Version(python=text, semver=text)
    return Version(python=text, semver=f"{match['base']}-{_PHASES[match['phase']]}.{match['number']}")


def read_version(checkout: Path) -> Version:
    path = checkout / "pyproject.toml"
    try:
        text = tomllib.loads(path.read_text(encoding="utf-8"))["project"]["version"]
    except (OSError, ValueError) as error:
        raise VersionError(f"can't read {path}: {error}") from None
    except KeyError:
        raise VersionError(f"{path} has no project.version") from None
    return parse_version(str(text))


def outdated_copies(checkout: Path) -> dict[Path, str]:
    """Returns the new text of each hand-written file that has another version in it: Chart.yaml, or an image's name."""
    semver = read_version(checkout).semver
    edits = [(checkout / "deploy/helm/fleetscale/Chart.yaml", _IN_CHART, rf"\1: {semver}")]
    for pattern in ("README.md", "docs/**/*.md", "deploy/Dockerfile"):
        edits += [(path, _IN_IMAGE_NAME, semver) for path in checkout.glob(pattern)]
    outdated = {}
    for path, place, replacement in edits:
        old = path.read_text(encoding="utf-8")
        new = place.sub(replacement, old)
        if new != old:
            outdated[path] = new
    return outdated
