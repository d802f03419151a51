"""The release command, with the real git, wheel builder and Helm. buildah, gh and the registry are stand-ins here."""

import asyncio
import hashlib
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml

from autoscaler.sandbox.binaries import HELM, install
from tests.support.release import git, set_version, tagged_checkout
from tools.chart import ROOT, helm
from tools.release import checkout as checkouts
from tools.release import command, files
from tools.version import outdated_copies

TAG = "v1.2.0-rc.1"
REGISTRY = ["--registry", "registry.example/Acme-Games"]
PUSH = [*REGISTRY, "--tag", TAG, "--push"]
IMAGE = "registry.example/acme-games/fleetscale:1.2.0-rc.1"
WHEEL = "fleetscale-1.2.0rc1-py3-none-any.whl"
PACKAGE = "fleetscale-1.2.0-rc.1.tgz"
FILES = [WHEEL, PACKAGE, "fleetscale.yaml", "fleetscale-1.2.0-rc.1.oci.tar", "SHA256SUMS"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return tagged_checkout(tmp_path_factory.mktemp("release") / "original", "1.2.0rc1", TAG)


@pytest.fixture
def checkout(original, tmp_path, monkeypatch):
    folder = tmp_path / "a: checkout"
    git(tmp_path, "clone", "--quiet", "--shared", original, folder)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
async def stand_ins(tmp_path, monkeypatch):
    """Puts the stand-ins on PATH, and returns their folder."""
    folder = tmp_path / "stand-ins"
    folder.mkdir()
    (folder / "calls").touch()
    real_helm = await install(HELM) / "helm"
    stand_in = f'exec "{sys.executable}" -IS "{ROOT}/tests/support/stand_ins/publisher_stand_in.py" "{folder}"'
    for program in ("buildah", "gh", "helm"):
        real = f'[ "$1" = package ] && exec "{real_helm}" "$@"' if program == "helm" else ""
        (folder / program).write_text(f'#!/bin/sh\n{real}\n{stand_in} {program} "$@"\n')
        (folder / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(command, "install", lambda _: asyncio.sleep(0, folder))
    return folder


@pytest.fixture
def empty_files(monkeypatch):
    """Saves the seconds that the wheel and the manifest take, where only the order of the steps matters."""
    monkeypatch.setattr(files, "build_wheel", lambda _, output: (output / WHEEL).touch())
    monkeypatch.setattr(files, "write_manifest", lambda _, output: (output / "fleetscale.yaml").touch())


async def release(*arguments):
    return await asyncio.to_thread(command.main, arguments)


def calls(stand_ins, containing=""):
    return [line for line in (stand_ins / "calls").read_text().splitlines() if containing in line]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def objects(text):
    found = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    return {(item["kind"], item["metadata"]["name"]): item for item in found}


async def test_every_part_has_the_one_version_and_names_the_releases_image(checkout, stand_ins):
    assert await release(*REGISTRY) == 0
    folder = checkout / "dist/1.2.0-rc.1"
    assert list((checkout / "dist").iterdir()) == [folder]
    built = contents(folder)
    assert sorted(built) == sorted(FILES)
    sums = [f"{hashlib.sha256(built[name]).hexdigest()}  {name}" for name in FILES[:-1]]
    assert built["SHA256SUMS"].decode().splitlines() == sums

    unpacked = checkout.parent / "wheel"
    with zipfile.ZipFile(folder / WHEEL) as wheel:
        wheel.extractall(unpacked)
    program = [sys.executable, "-c", "from autoscaler.cli.main import main; main()", "--version"]
    assert subprocess.check_output(program, cwd=unpacked, text=True) == "fleetscale 1.2.0rc1\n"

    options = ["--namespace=fleetscale", "--kube-version=1.34.0", "--include-crds"]
    installed = objects(await helm("template", "fleetscale", folder / PACKAGE, *options))
    plain = objects(built["fleetscale.yaml"])
    assert plain.pop(("Namespace", "fleetscale"))
    assert plain == installed
    (pod,) = [item["spec"]["template"] for item in plain.values() if "template" in item.get("spec", {})]
    assert {container["image"] for container in pod["spec"]["containers"]} == {IMAGE}
    assert pod["metadata"]["labels"]["app.kubernetes.io/version"] == "1.2.0-rc.1"

    builds = calls(stand_ins, "buildah build")
    assert [line.split()[2] for line in builds] == ["--platform=linux/amd64", "--platform=linux/arm64"]
    assert f"image.revision={git(checkout, 'rev-parse', 'HEAD')}" in builds[0]
    assert [line for line in calls(stand_ins) if "docker://" in line or not line.startswith("buildah")] == []
    assert git(checkout, "status", "--porcelain") == ""


@pytest.mark.usefixtures("empty_files")
async def test_a_failed_build_pushes_nothing_and_keeps_the_earlier_files(checkout, stand_ins, capsys):
    folder = checkout / "dist/1.2.0-rc.1"
    folder.mkdir(parents=True)
    for name in FILES:
        (folder / name).write_text("earlier")
    (stand_ins / "fail").write_text("buildah build --platform=linux/arm64")
    assert await release(*PUSH) == 1
    assert "can't build the image for linux/arm64" in capsys.readouterr().err
    assert list((checkout / "dist").iterdir()) == [folder]
    assert contents(folder) == dict.fromkeys(FILES, b"earlier")
    assert calls(stand_ins, " push ") == []
    assert calls(stand_ins)[-1].startswith("buildah manifest rm")


@pytest.mark.parametrize(
    ("options", "last_step"),
    [([], "helm push"), (["--github", "Acme-Games/scaler"], "gh release create")],
    ids=["registry", "github"],
)
@pytest.mark.usefixtures("empty_files")
async def test_a_second_run_finishes_publishing_and_a_third_is_refused(options, last_step, checkout, stand_ins, capsys):
    (stand_ins / "fail").write_text(last_step)
    assert await release(*PUSH, *options) == 1
    assert "run the same command again" in capsys.readouterr().err

    (stand_ins / "fail").unlink()
    first_run = len(calls(stand_ins))
    assert await release(*PUSH, *options) == 0
    steps = ("buildah manifest push", "helm push", "gh release create")
    _, image, chart, *github = [line for line in calls(stand_ins)[first_run:] if line.startswith(steps)]
    assert image.endswith(f" docker://{IMAGE}")
    assert chart.endswith(f"{PACKAGE} oci://registry.example/acme-games/charts")
    if options:
        assert github[0].startswith(f"gh release create {TAG} --repo=Acme-Games/scaler")
        assert github[0].endswith(" ".join(["--prerelease", *FILES]))

    before = calls(stand_ins, "buildah")
    assert await release(*PUSH, *options) == 1
    assert "1.2.0-rc.1 is already in" in capsys.readouterr().err
    assert calls(stand_ins, "buildah") == before


def edit(checkout):
    (checkout / "README.md").write_text("Changed")


def add_file(checkout):
    git(checkout, "config", "status.showUntrackedFiles", "no")
    (checkout / "autoscaler/forgotten.py").touch()


def move_on(checkout):
    git(checkout, "commit", "--allow-empty", "--message=Later")


def delete_tag(checkout):
    git(checkout, "tag", "--delete", TAG)
    git(checkout, "branch", TAG)


@pytest.mark.parametrize(
    ("arguments", "change", "message"),
    [
        ([*REGISTRY, "--tag", "v1.2.0"], None, f"pyproject.toml has 1.2.0rc1, whose tag is '{TAG}'"),
        ([*REGISTRY, "--tag", ""], None, "the tag is ''"),
        ([*REGISTRY, "--push"], None, f"--push needs --tag {TAG}"),
        ([*REGISTRY, "--platforms", "linux/amd64,arm64"], None, "'arm64' is not one of linux/amd64, linux/arm64"),
        ([*PUSH, "--github", "acme"], None, "must be OWNER/NAME"),
        (["--registry", "acme/games"], None, "must start with a host"),
        (PUSH, edit, "commit or stash these first:\n M README.md"),
        (PUSH, add_file, "?? autoscaler/forgotten.py"),
        (PUSH, move_on, f"the tag {TAG} is on commit"),
        (PUSH, delete_tag, f"there is no tag {TAG}"),
    ],
)
async def test_a_mistake_is_named_before_anything_is_built(arguments, change, message, checkout, stand_ins, capsys):
    if change:
        change(checkout)
    assert await release(*arguments) == 1
    assert message in capsys.readouterr().err
    assert calls(stand_ins) == []
    assert not (checkout / "dist").exists()


@pytest.mark.parametrize("program", ["git", "buildah", "gh"])
async def test_a_missing_program_is_named_before_anything_is_built(program, checkout, stand_ins, monkeypatch, capsys):
    (stand_ins / "git").symlink_to(shutil.which("git"))
    (stand_ins / program).unlink()
    monkeypatch.setenv("PATH", str(stand_ins))
    assert await release(*PUSH, "--github", "acme/scaler") == 1
    assert f"{program} is not on PATH" in capsys.readouterr().err
    assert not (checkout / "dist").exists()


def test_only_committed_files_are_built_and_any_user_can_read_them(checkout, tmp_path):
    (checkout / "autoscaler/dist").mkdir()
    (checkout / "autoscaler/dist/ignored").touch()
    umask = os.umask(0o077)
    try:
        source = checkouts.export(checkout, checkouts.clean_commit(checkout), tmp_path)
    finally:
        os.umask(umask)
    assert not (source / "autoscaler/dist").exists()
    assert (source / "autoscaler/manager.py").stat().st_mode & 0o777 == 0o644


def test_a_new_version_reaches_the_chart_and_the_manual(checkout):
    (checkout / "README.md").write_text("docker push r.example/fleetscale:1.2.0-rc.1, then open fleetscale:8080.")
    set_version(checkout, "2.0.0b3")
    copies = {path.name: text for path, text in outdated_copies(checkout).items()}
    assert copies["README.md"] == "docker push r.example/fleetscale:2.0.0-beta.3, then open fleetscale:8080."
    chart = yaml.safe_load(copies["Chart.yaml"])
    assert chart["version"] == chart["appVersion"] == "2.0.0-beta.3"
