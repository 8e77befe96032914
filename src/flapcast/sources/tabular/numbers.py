"""Numbers as people and spreadsheets write them."""

import re
from decimal import Decimal
from unicodedata import normalize

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")
_GROUPED = r"[+-]?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d*)?"
_GROUPED_BY = {
    ",": re.compile(_GROUPED.format(",", r"\.")),
    ".": re.compile(_GROUPED.format(r"\.", ",")),
}
_ACCOUNTANTS_MINUS = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")
_SPACERS = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")


def parse_number(text: str, *, decimal_comma: bool, unit: str = "") -> Decimal | None:
    """decimal_comma settles 1,234 and 1.234; every other spelling speaks for itself."""
    text = _SPACERS.sub("", normalize("NFKC", text).lower().replace("−", "-").replace("–", "-"))
    text = text.removesuffix(unit).rstrip(" °")
    text = _ACCOUNTANTS_MINUS.sub(r"-\1\2", text)
    if text.replace(" ", "") in ("-inf", "-infinity", "-∞"):
        return Decimal("-inf")
    for mark in (".", ",") if decimal_comma else (",", "."):
        settled = mark == ("." if decimal_comma else ",") or len(re.findall("[.,]", text)) > 1
        if settled and _GROUPED_BY[mark].fullmatch(text):
            text = text.replace(mark, "")
            break
    text = text.replace(",", ".")
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def uses_decimal_comma(cells: list[str], default: bool) -> bool:
    """By the cells whose mark cannot be one that groups thousands."""

    def votes(mark: str, other: str) -> int:
        fraction = re.compile(rf"[+−-]?[\d{other}]*[{mark}]\d+([eE][+-]?\d+)?")
        return sum(
            bool(fraction.fullmatch(cell)) and not _GROUPED_BY[mark].fullmatch(cell)
            for cell in cells
        )

    commas, points = votes(",", "."), votes(".", ",")
    return default if commas == points else commas > points
