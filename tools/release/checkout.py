"""Asks git which commit is being released, and for that commit's files."""

from pathlib import Path

from tools.release.plan import ReleaseError
from tools.release.programs import ask, require, run


def find_root() -> Path:
    require("git", "find the commit")
    return Path(_git(Path.cwd(), "rev-parse", "--show-toplevel"))


def clean_commit(root: Path) -> str:
    """Returns the commit that is checked out, unless the files differ from it."""
    changes = _git(root, "status", "--porcelain", "--untracked-files=normal")
    if changes:
        raise ReleaseError(f"a release is built from a commit, so commit or stash these first:\n{changes}")
    return _git(root, "rev-parse", "HEAD")


def check_tagged(root: Path, tag: str, commit: str) -> None:
    tagged = ask("git", "rev-parse", "--verify", "--quiet", f"refs/tags/{tag}^{{commit}}", cwd=root).stdout.strip()
    if not tagged:
        raise ReleaseError(f"there is no tag {tag}: make it with `git tag {tag}`")
    if tagged != commit:
        raise ReleaseError(f"the tag {tag} is on commit {tagged[:12]}, but {commit[:12]} is checked out")


def export(root: Path, commit: str, folder: Path) -> Path:
    """Copies the commit's files into the folder, so that neither an ignored file nor a later edit gets released."""
    archive = folder / "source.tar"
    source = folder / "source"
    source.mkdir()
    _git(root, "-c", "tar.umask=022", "archive", f"--output={archive}", commit)
    # -p keeps git's modes. With a strict umask here, the image would get files that its user can't read.
    run("unpack the commit", "tar", "-xpf", archive, cwd=source)
    return source


def _git(root: Path, *arguments: str) -> str:
    done = ask("git", *arguments, cwd=root)
    if done.returncode:
        raise ReleaseError(f"git failed in {root}: {done.stderr.strip()}")
    return done.stdout.rstrip("\n")
