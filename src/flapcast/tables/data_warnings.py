"""What looks wrong with the data itself."""

from dataclasses import replace

from flapcast.enums import WarningKind
from flapcast.tables.columns import AS_OF, DEVICE, PORT
from flapcast.tables.records import FILE_ID
from flapcast.tables.schema import INT, TEXT, TIME, Column, Table, one_of

_WARNING = (
    replace(DEVICE, description="The switch or host; null where a file does not say whose."),
    replace(PORT, description="The port; null for the whole device."),
    Column("kind", TEXT, one_of(WarningKind)),
    Column("detail", TEXT, "What was seen, what Flapcast did about it, and what to check."),
)

DATA_WARNINGS = Table(
    "data_warnings",
    "What looks wrong with the data itself. None of it counts as a flap, a cause or a repair.",
    (AS_OF, *_WARNING, Column("last_ts", TIME, "When it was last seen; null while it lasts.")),
    key=("kind", "device", "port"),
)

FILE_WARNINGS = Table(
    "file_warnings",
    "The warnings that arose while a file was read.",
    (
        *_WARNING,
        Column("ts", TIME, "The time of the rows concerned, if they have one."),
        FILE_ID,
        Column("table_name", TEXT, "The table of the rows concerned, if it is known."),
        Column("rejects", INT, "How many of the file's rejects it accounts for."),
    ),
    key=("file_id", "kind", "device", "port"),
)
