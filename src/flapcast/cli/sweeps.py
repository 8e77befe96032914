"""Options that take one number or several, and the printing of the cases that they span."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal
from itertools import chain
from typing import Any

import click

from flapcast.cli.options import Command
from flapcast.cli.output import print_rows, say


class Figure(click.FloatRange):
    """FloatRange alone lets "nan" through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


class _Sweep(click.ParamType[Any]):
    name = "n[,n...]"

    def __init__(self, each: click.ParamType[Any]) -> None:
        self._each = each

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if re.search(r",0\d", value):
            self.fail("commas separate the cases. Write 1024 or 0.01 without one.", param, ctx)
        return [self._each.convert(part, param, ctx) for part in value.split(",")]


def sweep_option(
    name: str, each: click.ParamType[Any], help: str, default: str | None = None
) -> Callable[[Command], Command]:
    """Its value is a list, from a repeated option or from commas."""
    return click.option(
        name,
        type=_Sweep(each),
        multiple=True,
        default=[default] if default else [],
        show_default=bool(default),
        callback=lambda ctx, param, lists: list(chain.from_iterable(lists)),
        help=help,
    )


def print_cases(cases: Sequence[Mapping[str, Any]], output: str, assumptions: list[str]) -> None:
    rows = [[_rounded(v) if output == "table" else v for v in case.values()] for case in cases]
    print_rows(list(cases[0]), rows, output)
    say("\n".join(["\nAssumptions:", *(f"- {each}" for each in assumptions)]))


def _rounded(value: Any) -> Any:
    """Two decimals, or three digits of a figure that is very small or very large."""
    if not isinstance(value, float) or value.is_integer():
        return value
    if 0.1 <= value < 1e6:
        rounded = Decimal(value).quantize(Decimal("0.01"), ROUND_HALF_UP)
        return rounded if rounded % 1 else int(rounded)
    return float(f"{value:.3g}")
