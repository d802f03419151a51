"""The blocks of code in the README and the manual."""

import re
import shlex

from tests.support.shared import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in PAGES for block in pattern.findall(page.read_text())]


def commands(program):
    """The arguments of each use of a program in a shell block, up to any pipe or redirection."""
    lines = [line for block in blocks("sh") for line in block.replace("\\\n", " ").splitlines()]
    uses = [re.match(rf"(?:.*\| )?{program} (.*?)(?: (?:2>&1 )?[|>] .*)?$", line) for line in lines]
    return [shlex.split(use[1], comments=True) for use in uses if use]


VALUES = [each for each in blocks("yaml") if each.startswith("# values.yaml")]
MANIFESTS = [each for each in blocks("yaml") if each not in VALUES]
