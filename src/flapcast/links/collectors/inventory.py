"""Names and cabling that contradict themselves."""

import polars as pl

from flapcast.enums import WarningKind
from flapcast.links.collectors.warning import warn
from flapcast.links.names import Names
from flapcast.links.spelling import ambiguous_names
from flapcast.links.topology import neighbors_of
from flapcast.tables.schema import PORT_KEY, TEXT

col = pl.col


def name_warnings(names: Names) -> pl.DataFrame:
    fits = ambiguous_names(names.table["canonical_device"].unique())
    rows = [(short, ", ".join(longer)) for short, longer in fits.items()]
    return warn(
        pl.DataFrame(rows, {"device": TEXT, "fits": TEXT}, orient="row"),
        WarningKind.AMBIGUOUS_NAME,
        "The name fits {}, so it joins none of them, and their history is not on its links. "
        "Say in an aliases table which is meant.",
        "fits",
    )


def claim_warnings(inventory: pl.DataFrame) -> pl.DataFrame:
    """Ports that the last file to name them gives two far ends at once."""
    claims = neighbors_of(inventory.with_row_index(), "index", "file_id", "valid_from")
    twice = (
        claims.filter(pl.struct(PORT_KEY).is_duplicated())
        .sort("index")
        .filter(col("file_id") == col("file_id").last().over(PORT_KEY))
        .group_by(*PORT_KEY, "valid_from")
        .agg(col("far").unique(maintain_order=True))
        .filter(col("far").list.len() > 1)
    )
    return warn(
        twice,
        WarningKind.PORT_CLAIMED_TWICE,
        "One file cables it to {}. The later row holds from when it was read. Correct the file.",
        col("far").list.join(" and to "),
    )
