"""Refuses an option that takes one value and is given twice. Left to itself, Typer drops the first in silence."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption


class SingleOptionsCommand(TyperCommand):
    # The context is Click's, or that of the copy of Click inside newer versions of Typer.
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and _has_one_value(option):
                names = " / ".join([*option.opts, *option.secondary_opts])
                ctx.fail(f"{names} is given {times} times, and takes one value; give it once.")
        return super().parse_args(ctx, args)


def _has_one_value(option: TyperOption) -> bool:
    """Whether a second use could contradict the first. That of a plain flag can't, unless it has an opposite."""
    return not option.multiple and (not option.is_flag or bool(option.secondary_opts))
