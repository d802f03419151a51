"""A git repository to make releases from."""

import re
import shutil
import subprocess

from tools.chart import ROOT

_NEEDED = ["autoscaler", "crds", "policies", "webhooks", "deploy", "tools"]
_NEEDED += ["pyproject.toml", "constraints.txt", "README.md", ".gitignore", ".dockerignore"]


def git(checkout, *arguments):
    settings = ["user.name=test", "user.email=test@example.com", "commit.gpgSign=false", "tag.gpgSign=false"]
    options = [part for setting in settings for part in ("-c", setting)]
    done = subprocess.run(["git", *options, *arguments], cwd=checkout, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout.strip()


def set_version(checkout, version):
    project = checkout / "pyproject.toml"
    project.write_text(re.sub(r'(?m)^version = ".*"$', f'version = "{version}"', project.read_text()))


def tagged_checkout(folder, version, tag):
    """Commit the project's files as they stand, with another version in pyproject.toml only, and tag the commit."""
    folder.mkdir()
    for name in _NEEDED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)
    set_version(folder, version)
    git(folder, "init", "--quiet")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message=Release")
    git(folder, "tag", "--annotate", "--message=Release", tag)
    return folder
