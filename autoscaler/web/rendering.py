"""Holds the one Jinja environment, and reads the style sheets and scripts that go with the templates."""

import re
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from crds.parsing.text import printable

_IN_BACKTICKS = re.compile(r"`([^`\n]+)`")


def _sentence(text: str) -> Markup:
    """Sets what a message has between backticks as code. All of it stays text, and none can reorder the rest."""
    return Markup(_IN_BACKTICKS.sub(r"<code>\1</code>", str(escape(printable(text)))))


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
TEMPLATES.filters["printable"] = printable
TEMPLATES.filters["sentence"] = _sentence


def read_assets(*paths: str) -> str:
    """Returns these files of the package as one text."""
    return "".join(files(__package__).joinpath(path).read_text("utf-8") for path in paths)
