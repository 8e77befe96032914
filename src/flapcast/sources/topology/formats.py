"""The formats of this package, in the order in which they are tried."""

from flapcast.sources.reader import Format

FORMATS: tuple[Format, ...] = ()
