"""The release command: its options, and the order of its steps."""

import argparse
import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from autoscaler.sandbox.binaries import HELM, SandboxError, install
from tools.release import checkout, files, image, plan
from tools.release.plan import CHECKSUMS, Release, ReleaseError
from tools.release.programs import require
from tools.release.publish import check_unpublished, publish
from tools.version import VersionError, read_version


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tools.release",
        description="Build the wheel, the image, the chart and the plain manifest into dist/VERSION.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "--registry",
        required=True,
        metavar="HOST[/PATH]",
        help="where the image and the chart belong. It is put in lower case. The registry must allow nested names, "
        "for charts/fleetscale",
    )
    add(
        "--platforms",
        default=",".join(plan.PLATFORMS),
        help="the image's platforms (default: %(default)s). One that is not the machine's own needs an emulator, such "
        "as Debian's qemu-user-static. If you change the base image, it must exist for each: buildah builds on a "
        "single-platform one without failing",
    )
    add("--tag", help="the git tag, which must match the version and be on this commit")
    add(
        "--push",
        action="store_true",
        help="push the image and the chart; needs --tag. Log in first: buildah and Helm both read what `docker login` "
        "stores",
    )
    add(
        "--github",
        metavar="OWNER/NAME",
        help="with --push, also put the files into a release of this repository, through gh",
    )
    add("--plain-http", action="store_true", help="the registry has no TLS")
    add(
        "--build-flag",
        action="append",
        default=[],
        metavar="FLAG",
        help="passed to `buildah build`, as in --build-flag=--pull=never. It may be repeated",
    )
    return parser


def main(arguments: Sequence[str]) -> int:
    options = make_parser().parse_args(arguments)
    try:
        _release(options)
    except (ReleaseError, VersionError, SandboxError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. To finish, run the same command again.", file=sys.stderr)
        return 130
    return 0


def _release(options: argparse.Namespace) -> None:
    root = checkout.find_root()
    release = _checked_release(options, root)
    require("buildah", "build the image")
    if options.push and release.github:
        require("gh", "create the release on GitHub")
    helm = asyncio.run(install(HELM)) / "helm"
    if options.push:
        check_unpublished(release, helm)

    folder = root / "dist" / release.version.semver
    folder.parent.mkdir(exist_ok=True)
    with (
        image.manifest_list() as list_name,
        TemporaryDirectory(prefix="fleetscale-release-") as scratch,
        TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as unfinished,
    ):
        source = checkout.export(root, release.commit, Path(scratch))
        output = Path(unfinished)
        files.build_wheel(source, output)
        files.package_chart(release, helm, source, output)
        files.write_manifest(release, output)
        image.build_image(release, list_name, source, options.build_flag)
        image.save_image(release, list_name, output)
        files.write_checksums(release, output)
        _move_into_place(release, output, folder)
        print(f"Built {release.version.semver} from {release.commit[:12]} into {folder}", flush=True)
        if options.push:
            publish(release, helm, list_name, folder)
            print(f"Published {release.image} and {release.chart_url}")
        else:
            print(f"Nothing was pushed. The chart and the manifest name {release.image}")


def _checked_release(options: argparse.Namespace, root: Path) -> Release:
    registry = plan.parse_registry(options.registry)
    platforms = plan.parse_platforms(options.platforms)
    if options.github is not None:
        plan.check_github_repository(options.github)
    commit = checkout.clean_commit(root)
    version = read_version(root)
    if options.tag is not None:
        plan.check_tag(options.tag, version)
        checkout.check_tagged(root, options.tag, commit)
    elif options.push:
        raise ReleaseError(f"--push needs --tag {version.tag}, so that a published version stands for one commit")
    return Release(version, commit, registry, platforms, github=options.github, plain_http=options.plain_http)


def _move_into_place(release: Release, output: Path, folder: Path) -> None:
    """Replaces an earlier run's files. The checksums are there only while the set is whole."""
    folder.mkdir(exist_ok=True)
    (folder / CHECKSUMS).unlink(missing_ok=True)
    for name in (*release.files, CHECKSUMS):
        (output / name).replace(folder / name)
