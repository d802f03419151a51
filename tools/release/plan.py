"""What a release consists of and what each part is called. No I/O."""

import re
from dataclasses import dataclass

from tools.version import Version

PLATFORMS = ("linux/amd64", "linux/arm64")
MANIFEST = "fleetscale.yaml"
CHECKSUMS = "SHA256SUMS"

_LABEL = "[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_HOST = re.compile(rf"{_LABEL}(?:\.{_LABEL})*(?::[0-9]{{1,5}})?")
# One part of a repository's name, as the OCI distribution specification has it.
_PATH_PART = re.compile(r"[a-z0-9]+(?:(?:\.|_|__|-+)[a-z0-9]+)*")
_GITHUB_REPOSITORY = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*/[A-Za-z0-9._-]+")
_MAX_NAME_LENGTH = 255


class ReleaseError(Exception):
    """The release can't go on. The message is for the user."""


@dataclass(frozen=True)
class Release:
    version: Version
    commit: str
    # A host, and any path below it, such as ghcr.io/acme.
    registry: str
    platforms: tuple[str, ...]
    # OWNER/NAME, if the files also go into a release on GitHub.
    github: str | None = None
    plain_http: bool = False

    @property
    def image_repository(self) -> str:
        return f"{self.registry}/fleetscale"

    @property
    def image(self) -> str:
        return f"{self.image_repository}:{self.version.semver}"

    @property
    def charts_url(self) -> str:
        """Helm adds the chart's name to this. Without /charts, the chart would take the image's place."""
        return f"oci://{self.registry}/charts"

    @property
    def chart_url(self) -> str:
        return f"{self.charts_url}/fleetscale"

    @property
    def wheel_file(self) -> str:
        return f"fleetscale-{self.version.python}-py3-none-any.whl"

    @property
    def chart_file(self) -> str:
        return f"fleetscale-{self.version.semver}.tgz"

    @property
    def image_file(self) -> str:
        return f"fleetscale-{self.version.semver}.oci.tar"

    @property
    def files(self) -> tuple[str, ...]:
        """Every file that has a checksum."""
        return (self.wheel_file, self.chart_file, MANIFEST, self.image_file)


def parse_registry(text: str) -> str:
    """Returns HOST[/PATH] in lower case: an owner on GitHub may have capitals, but an image's name may not."""
    registry = text.lower().removesuffix("/")
    host, *path = registry.split("/")
    # Container runtimes take a first part with no dot and no port for an account on Docker Hub.
    is_host = "." in host or ":" in host or host == "localhost"
    if not (is_host and _HOST.fullmatch(host)):
        raise ReleaseError(f"--registry {text!r} must start with a host and no scheme, as in registry.example/games")
    for part in path:
        if not _PATH_PART.fullmatch(part):
            raise ReleaseError(
                f"--registry {text!r}: {part!r} can't be part of an image's name. "
                "Use letters and digits, with '.', '_' or '-' between them"
            )
    if len(f"{registry}/charts/fleetscale") > _MAX_NAME_LENGTH:
        raise ReleaseError(f"--registry is too long: the chart's name would have over {_MAX_NAME_LENGTH} characters")
    return registry


def parse_platforms(text: str) -> tuple[str, ...]:
    platforms = {platform.strip() for platform in text.split(",")}
    for platform in sorted(platforms):
        if platform not in PLATFORMS:
            raise ReleaseError(f"--platforms: {platform!r} is not one of {', '.join(PLATFORMS)}")
    return tuple(sorted(platforms))


def check_github_repository(text: str) -> None:
    if not _GITHUB_REPOSITORY.fullmatch(text):
        raise ReleaseError(f"--github {text!r} must be OWNER/NAME")


def check_tag(tag: str, version: Version) -> None:
    if tag != version.tag:
        raise ReleaseError(f"the tag is {tag!r}, but pyproject.toml has {version.python}, whose tag is {version.tag!r}")
