"""The columns that many tables share."""

from flapcast.tables.schema import DATE, INT, TEXT, Column

AS_OF = Column("as_of", DATE, "The day scored; only rows stamped before its 00:00 UTC count.")
LINK_ID = Column("link_id", TEXT, "The link: its id in the inventory, else its ends.")
DEVICE = Column("device", TEXT, "The switch or host.", required=True)
PORT = Column("port", TEXT, "The port of that device.", required=True)
LANE = Column("lane", INT, "The optical channel, numbered from 1.", bounds=(1, 64))
SERIAL = Column("serial", TEXT, "The module's serial number.")
DAY = Column("day", DATE, "The UTC day.")
