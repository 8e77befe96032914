"""Write the reference pages that derive from the code: `make docs`."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click
import duckdb

from flapcast.cli.main import flapcast
from flapcast.publish.catalog import PUBLISHED
from flapcast.settings.file import default_of, headings

_GENERATED = "<!-- Written by `make docs`. Edit the code that it derives from. -->"


def pages() -> dict[str, str]:
    parts = {"commands.md": _commands(), "settings.md": _settings(), "dictionary.md": _dictionary()}
    return {name: "\n\n".join([_GENERATED, *blocks]) + "\n" for name, blocks in parts.items()}


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield "Data goes to standard output, and all else to standard error."
    yield _table(
        ("Exit code", "Meaning"),
        [
            ("0", "Done."),
            ("1", "An internal error, or a full disk."),
            ("2", "Wrong usage or settings, or a server that they name does not answer."),
            ("3", "A file was refused or is damaged, or the quality gate failed."),
            ("4", "Published, but a ticket sink failed."),
            ("5", "`accept` found a link that does not pass."),
        ],
    )
    yield (
        'For completion, add `eval "$(_FLAPCAST_COMPLETE=bash_source flapcast)"` to `~/.bashrc`. '
        "`zsh_source` and `fish_source` do the same for those shells."
    )
    for name, command in sorted(flapcast.commands.items()):
        yield from _command(f"flapcast {name}", command)


def _command(name: str, command: click.Command) -> Iterator[str]:
    context = click.Context(command, show_default=True)
    yield f"## {name}"
    yield f"`{' '.join([name, *command.collect_usage_pieces(context)])}`"
    yield inspect.cleandoc(command.help or "")
    options = (each for each in command.params if isinstance(each, click.Option))
    records = filter(None, (option.get_help_record(context) for option in options))
    yield _table(("Option", "Meaning"), ((f"`{flag}`", text) for flag, text in records))
    for word, inner in sorted(getattr(command, "commands", {}).items()):
        yield from _command(f"{name} {word}", inner)


def _settings() -> Iterator[str]:
    yield "# Settings"
    yield (
        "They live in `flapcast.toml` at the top of the workspace. The file is optional, "
        "`flapcast init` writes a commented one, and an unknown key is an error."
    )
    for heading in headings():
        yield f"## `{heading.title}`"
        yield heading.description
        if heading.keys:
            rows = (
                (f"`{name}`", f"`{default}`" if default else "", field.description)
                for name, field in heading.keys.items()
                for default in [default_of(field)]
            )
            yield _table(("Key", "Default", "Meaning"), rows)


def _dictionary() -> Iterator[str]:
    yield "# Data dictionary"
    yield "The tables and views of `data/flapcast.duckdb`, which holds the same text as comments."
    yield " · ".join(f"[{table.name}](#{table.name})" for table in PUBLISHED)
    for table in PUBLISHED:
        types = duckdb.from_arrow(table.frame().to_arrow()).types
        yield f"## {table.name}"
        yield table.description
        rows = (
            (f"`{column.name}`", str(kind).replace(" WITH TIME ZONE", "TZ"), column.description)
            for column, kind in zip(table.columns, types, strict=True)
        )
        yield _table(("Column", "Type", "Meaning"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(_cell(text) for text in line)} |" for line in lines)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    for file_name, page in pages().items():
        Path(__file__).with_name(file_name).write_text(page, encoding="utf-8")
