"""Publishes a release that has been built.

Each step comes after what it refers to: the image, the chart, and then the release on GitHub. So whatever a user can
find works, and a version counts as published once the last step is done. Until then, a new run repeats every step.
"""

from pathlib import Path

from tools.release.plan import CHECKSUMS, Release, ReleaseError
from tools.release.programs import ask, run


def check_unpublished(release: Release, helm: Path) -> None:
    """Refuses to replace a published version.

    Any failed look-up counts as unpublished, since registries answer "denied" for a repository that does not exist yet.
    """
    if release.github:
        query = ["--json=isDraft", "--jq=.isDraft"]
        found = ask("gh", "release", "view", release.version.tag, f"--repo={release.github}", *query)
        published = found.stdout.strip() == "false"
        place = f"the releases of {release.github}"
    else:
        version = f"--version={release.version.semver}"
        found = ask(helm, "show", "chart", release.chart_url, version, *_helm_flags(release))
        published = found.returncode == 0
        place = release.chart_url
    if published:
        raise ReleaseError(f"{release.version.semver} is already in {place}: raise the version in pyproject.toml")


def publish(release: Release, helm: Path, list_name: str, folder: Path) -> None:
    try:
        _push_image(release, list_name)
        run("push the chart", helm, "push", folder / release.chart_file, release.charts_url, *_helm_flags(release))
        if release.github:
            _create_github_release(release, folder)
    except ReleaseError as error:
        raise ReleaseError(f"{error}. The files are in {folder}. To finish, run the same command again") from None


def _push_image(release: Release, list_name: str) -> None:
    flags = ["--tls-verify=false"] if release.plain_http else []
    run("push the image", "buildah", "manifest", "push", "--all", *flags, list_name, f"docker://{release.image}")


def _helm_flags(release: Release) -> list[str]:
    return ["--plain-http"] if release.plain_http else []


def _create_github_release(release: Release, folder: Path) -> None:
    """gh keeps the release a draft until every file is uploaded."""
    install = f"helm install fleetscale {release.chart_url} --version {release.version.semver}"
    notes = f"```sh\n{install} -n fleetscale --create-namespace\n```\n\nThe image is `{release.image}`."
    options = [f"--repo={release.github}", "--verify-tag", f"--title={release.version.tag}", f"--notes={notes}"]
    if release.version.is_prerelease:
        options.append("--prerelease")
    create = ["gh", "release", "create", release.version.tag, *options]
    run("create the release on GitHub", *create, *release.files, CHECKSUMS, cwd=folder)
