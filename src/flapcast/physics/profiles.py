"""Link profiles: each kind of link's FEC, BER limit and retry arithmetic."""

import logging
import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl

from flapcast.errors import UsageError
from flapcast.physics.fec import Code
from flapcast.settings import Settings

DEFAULT_PROFILE = "rs544"

log = logging.getLogger(__name__)
_CODE_KEYS = tuple(field.name for field in fields(Code))


@dataclass(frozen=True)
class Profile:
    name: str
    description: str
    ber_limit: float
    line_rate_gbps: float
    retries: bool
    code: Code | None
    """None for a soft-decision code, which counting symbols does not describe."""
    aliases: tuple[str, ...] = ()
    assumed: str | None = None
    # The minimum powers of DR4 optics, and the maximum case temperature of a commercial module.
    rx_low_dbm: float = -5.9
    tx_low_dbm: float = -2.9
    temperature_high_c: float = 70


def load_profiles(settings: Settings) -> dict[str, Profile]:
    """The built-in profiles, changed and extended by `[profiles.NAME]`."""
    built_in = tomllib.loads(files(__package__).joinpath("profiles.toml").read_text("utf-8"))
    profiles = {name: _profile(name, keys) for name, keys in built_in.items()}
    index = _name_index(profiles)
    built_in_names = {_normalize(name): name for name in built_in}
    for given_name, section in settings.profiles.items():
        changes = section.model_dump(exclude_none=True)
        name = built_in_names.get(_normalize(given_name), given_name)
        base = changes.pop("based_on", index.get(_normalize(name), DEFAULT_PROFILE))
        if _normalize(base) not in index:
            raise UsageError(
                f"profiles.{given_name}.based_on is {base!r}; expected one of {', '.join(built_in)}"
            )
        own = built_in.get(name, {})
        keys = built_in[index[_normalize(base)]] | {"description": own.get("description", name)}
        aliases = (*own.get("aliases", ()), *changes.pop("aliases"))
        # Last in the order, so that the user's names win over built-in aliases.
        profiles.pop(name, None)
        profiles[name] = _profile(name, keys | changes | {"aliases": aliases})
    return profiles


def find_profile(profiles: Mapping[str, Profile], name: str | None) -> Profile:
    """The profile with this name or alias; the default for None, or with a warning if unknown."""
    canonical = _name_index(profiles).get(_normalize(name or DEFAULT_PROFILE))
    if canonical is None:
        _warn_once(str(name))
    return profiles[canonical or DEFAULT_PROFILE]


def require_profile(profiles: Mapping[str, Profile], name: str) -> Profile:
    """The profile that the user named; an error if unknown, since a default would hide a typo."""
    index = _name_index(profiles)
    if _normalize(name) in index:
        return profiles[index[_normalize(name)]]
    close = get_close_matches(_normalize(name), index, n=1)
    hint = f"Did you mean {index[close[0]]}?" if close else f"Try {', '.join(profiles)}."
    raise UsageError(f"There is no link profile {name!r}. {hint}")


def profile_values(profiles: Mapping[str, Profile], names: pl.Series, field: str) -> pl.Series:
    """A field, such as `ber_limit`, for each of a column of profile names."""
    names = names.cast(pl.String).fill_null(DEFAULT_PROFILE)
    values = {name: getattr(find_profile(profiles, name), field) for name in names.unique().sort()}
    dtype = pl.Boolean if field == "retries" else pl.Float64
    old, new = (
        pl.Series(list(values), dtype=pl.String),
        pl.Series(list(values.values()), strict=False),
    )
    return names.replace_strict(old, new, return_dtype=dtype).cast(dtype).alias(field)


def _profile(name: str, keys: dict[str, Any]) -> Profile:
    code = {key: keys[key] for key in _CODE_KEYS if key in keys}
    if code and not code.get("correctable", math.inf) < code.get("symbols", 0):
        raise UsageError(f"profiles.{name} needs `symbols`, and a `correctable` that is smaller")
    rest = {key: value for key, value in keys.items() if key not in _CODE_KEYS}
    rest["aliases"] = tuple(rest["aliases"])
    return Profile(name=name, code=Code(**code) if code else None, **rest)


def _name_index(profiles: Mapping[str, Profile]) -> dict[str, str]:
    return {
        _normalize(alias): name
        for name, profile in profiles.items()
        for alias in (*profile.aliases, name)
    }


def _normalize(name: str) -> str:
    return re.sub(r"[^\w+]|_", "", name.casefold())


@cache
def _warn_once(name: str) -> None:
    advice = "Define it under [profiles] in flapcast.toml."
    log.warning("Link profile %r is unknown, so %s is used. %s", name, DEFAULT_PROFILE, advice)
