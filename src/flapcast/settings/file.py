"""Reading flapcast.toml, and writing a commented one."""

import json
import textwrap
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, to_jsonable_python

from flapcast.errors import UsageError
from flapcast.settings import Settings
from flapcast.settings.section import Section
from flapcast.text import one_line

FILE_NAME = "flapcast.toml"


class Heading(NamedTuple):
    """A section as the file spells it, with its plain keys."""

    title: str
    description: str
    keys: dict[str, FieldInfo]


def load_settings(path: Path) -> Settings:
    if not path.exists():
        return Settings()
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}.") from None
    except ValidationError as error:
        raise UsageError("\n".join(f"{path}: {_explain(e)}" for e in error.errors())) from None


def headings(section: type[Section] = Settings, prefix: str = "") -> Iterator[Heading]:
    for name, field in section.model_fields.items():
        if inner := _section_in(field.annotation):
            origin = get_origin(field.annotation)
            path = f"{prefix}{name}.NAME" if origin is dict else f"{prefix}{name}"
            keys = {k: f for k, f in inner.model_fields.items() if not _section_in(f.annotation)}
            title = f"[[{path}]]" if origin in (list, tuple) else f"[{path}]"
            yield Heading(title, one_line(inner.__doc__), keys)
            yield from headings(inner, f"{path}.")


def default_of(field: FieldInfo) -> str | None:
    """The default as TOML, or None where there is none."""
    value = None if field.is_required() else field.get_default(call_default_factory=True)
    return None if value is None else _toml(to_jsonable_python(value))


def template() -> str:
    """Every setting, commented out, with its default or an example."""
    lines = ["## Flapcast's settings. To change one, remove the # before it and its [section]."]
    for heading in headings():
        lines += ["", *_comment(heading.description), f"# {heading.title}"]
        for name, field in heading.keys.items():
            value = _toml(field.examples[0]) if field.examples else default_of(field) or "..."
            lines += [*_comment(field.description), f"# {name} = {value}"]
    return "\n".join(lines) + "\n"


def _explain(error: ErrorDetails) -> str:
    place = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{place} is required. Add it."
    if error["type"] != "extra_forbidden":
        found = "" if _may_be_secret(error) else f", but it is {error['input']!r}"
        return f"{place}: {error['msg'].removeprefix('Value error, ').rstrip('.')}{found}."
    known: dict[str, str] = {}
    for heading in headings():
        known[heading.title.strip("[]").split(".")[-1]] = heading.title
        known |= {name: f"{name} under {heading.title}" for name in heading.keys}
    close = get_close_matches(str(error["loc"][-1]), known, n=1)
    hint = f"Did you mean {known[close[0]]}?" if close else "`flapcast init` lists them all."
    return f"{place} is not a setting. {hint}"


def _may_be_secret(error: ErrorDetails) -> bool:
    """A mistyped address cannot be parsed for its password, so none of it is shown."""
    value = error["input"]
    if isinstance(value, str):
        return error["loc"][-1:] == ("url",) or "@" in value or "://" in value
    return isinstance(value, dict | list)


def _section_in(annotation: Any) -> type[Section] | None:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value)


def _comment(text: str | None) -> list[str]:
    return textwrap.wrap(one_line(text), 100, initial_indent="## ", subsequent_indent="## ")
