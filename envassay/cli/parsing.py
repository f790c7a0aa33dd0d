"""Refuses an option that is given twice, or that would have no effect."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from envassay.manifests.errors import InputError


class StrictCommand(TyperCommand):
    """By default the last value of a repeated option wins, and the others are dropped without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not option.multiple:
                raise InputError(option.opts[0], None, f"is given {count} times; give it once")
        return super().parse_args(ctx, args)


def refuse_unused(options: dict[str, object], reason: str) -> None:
    """Refuse the first of these options that was given. `reason` follows "has no effect"."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise InputError(name, None, f"has no effect {reason}")
