"""Which port belongs to which link, and when."""

import logging
from datetime import UTC, datetime
from typing import Any

import polars as pl

from flapcast.tables.inputs import ENDS, LINK_DETAILS
from flapcast.tables.schema import TEXT, TIME

_ENDS = [column.name for column in ENDS]
_DETAILS = [column.name for column in LINK_DETAILS]
_MEMBERSHIP = pl.Schema(
    {"pair": TEXT, "device": TEXT, "port": TEXT, "valid_from": TIME, "valid_to": TIME}
)
_BEGINNING = datetime.min.replace(tzinfo=UTC)

log = logging.getLogger(__name__)


def name_of(device: str, port: str) -> pl.Expr:
    return pl.format("{}:{}", device, port)


def pair_id() -> pl.Expr:
    """A link's id where the inventory gives none: its sorted ends."""
    a, z = name_of("a_device", "a_port"), name_of("z_device", "z_port")
    return pl.format("{}--{}", pl.min_horizontal(a, z), pl.max_horizontal(a, z))


def ends_of(links: pl.DataFrame, key: str = "link_id") -> pl.DataFrame:
    """A row of `key`, `side`, `device` and `port` for each known end."""
    return pl.concat(
        links.select(key, side=pl.lit(side), device=f"{side}_device", port=f"{side}_port")
        for side in "az"
    ).drop_nulls("device")


def neighbors_of(links: pl.DataFrame, *kept: str) -> pl.DataFrame:
    """A row of `kept`, `device`, `port` and the name of the `far` end, for each end."""
    return pl.concat(
        links.select(
            *kept,
            device=f"{near}_device",
            port=f"{near}_port",
            far=name_of(f"{far}_device", f"{far}_port"),
        )
        for near, far in ("az", "za")
    )


def valid_at(ts: str) -> pl.Expr:
    """For rows joined to `link_ports`."""
    started = pl.col("valid_from").is_null() | (pl.col("valid_from") <= pl.col(ts))
    return started & (pl.col("valid_to").is_null() | (pl.col(ts) < pl.col("valid_to")))


def build_topology(
    inventory: pl.DataFrame, seen: pl.DataFrame, cutoff: datetime
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The current links, and when each port was in which link.

    `inventory` holds `links` rows in the order read, with `read_ts`; `seen` holds the ports that
    have rows, with `last_ts`. Both have their names resolved.
    """
    a, z = name_of("a_device", "a_port"), name_of("z_device", "z_port")
    in_force = (pl.col("valid_from") < cutoff).fill_null(True)
    claims = inventory.filter(a != z, in_force).with_columns(pair=pair_id())
    memberships = _memberships(claims, cutoff)
    links = _describe(claims, memberships.filter(pl.col("valid_to").is_null())["pair"])
    at_a = (pl.col("device") == pl.col("a_device")) & (pl.col("port") == pl.col("a_port"))
    paired = memberships.join(links, on="pair").select(
        "link_id",
        *_MEMBERSHIP.names()[1:],
        side=pl.when(at_a).then(pl.lit("a")).otherwise(pl.lit("z")),
    )
    unlinked = _unlinked_ports(paired, seen)
    one_ended = unlinked.select("link_id", a_device="device", a_port="port")
    cabled = links.filter("current").drop("current", "pair")
    current = pl.concat([cabled, one_ended], how="diagonal")
    return current, pl.concat([paired, unlinked], how="diagonal")


def _describe(claims: pl.DataFrame, current: pl.Series) -> pl.DataFrame:
    """One row per pair of ports. Null overwrites nothing, and a role settles which end is A."""
    deciding = pl.when(pl.col("role").is_not_null()).then(pl.struct(_ENDS))
    links = (
        claims.with_columns(**_racks_by_sorted_ends())
        .group_by("pair")
        .agg(
            pl.col("link_id", *_DETAILS).last(ignore_nulls=True),
            ends=pl.coalesce(deciding.last(ignore_nulls=True), pl.struct(_ENDS).first()),
        )
        .unnest("ends")
        .with_columns(**_racks_by_sorted_ends(), current=pl.col("pair").is_in(current.implode()))
    )
    shared = pl.col("link_id").is_not_null() & (pl.col("current").sum().over("link_id") > 1)
    if ids := sorted(set(links.filter(shared)["link_id"])):
        problem = f"{len(ids)} link ids are given to several links, such as {ids[0]!r}"
        log.warning("%s. Their ends name them instead.", problem)
    return links.with_columns(link_id=pl.coalesce(pl.when(~shared).then("link_id"), "pair"))


def _racks_by_sorted_ends() -> dict[str, pl.Expr]:
    """Rows may give a link's ends either way round. Applied twice, this changes nothing."""
    is_sorted = pl.when(name_of("a_device", "a_port") < name_of("z_device", "z_port"))
    return {
        "rack": is_sorted.then("rack").otherwise("z_rack"),
        "z_rack": is_sorted.then("z_rack").otherwise("rack"),
    }


def _memberships(claims: pl.DataFrame, cutoff: datetime) -> pl.DataFrame:
    ends = ends_of(claims, "pair").drop("side").unique()
    claimed_twice = ends.filter(pl.struct("device", "port").is_duplicated())["pair"]
    recabled_link = pl.col("pair").is_in(claimed_twice.implode())
    recabled = _replay(claims.filter(recabled_link).rows(named=True), cutoff)
    return pl.concat([recabled, ends.filter(~recabled_link)], how="diagonal")


def _replay(claims: list[dict[str, Any]], cutoff: datetime) -> pl.DataFrame:
    """The first inventory also applies to older data, until a later row claims the port."""
    first_read: dict[tuple[str, str], datetime] = {}
    for claim in claims:
        claim["ports"] = [(claim[f"{side}_device"], claim[f"{side}_port"]) for side in "az"]
        original = all(
            first_read.setdefault(p, claim["read_ts"]) == claim["read_ts"] for p in claim["ports"]
        )
        claim["order"] = claim["valid_from"] or (_BEGINNING if original else claim["read_ts"])

    memberships: list[dict[str, Any]] = []
    current: dict[tuple[str, str], list[dict[str, Any]]] = {}
    cabled: set[tuple[str, str]] = set()
    for claim in sorted(claims, key=lambda claim: claim["order"]):
        when = claim["valid_from"] or claim["read_ts"]
        displaced = [membership for port in claim["ports"] for membership in current.get(port, ())]
        if displaced and (when >= cutoff or displaced[0]["pair"] == claim["pair"]):
            continue
        for membership in displaced:
            membership["valid_to"] = when
            current.pop((membership["device"], membership["port"]), None)
        joined_ts = {port: when if port in cabled else None for port in claim["ports"]}
        link = [
            {"pair": claim["pair"], "device": device, "port": port, "valid_from": ts}
            for (device, port), ts in joined_ts.items()
        ]
        memberships += link
        current |= dict.fromkeys(claim["ports"], link)
        cabled.update(claim["ports"])
    return pl.DataFrame(memberships, schema=_MEMBERSHIP)


def _unlinked_ports(paired: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """Ports that no link claims, or that went on reporting after theirs was closed."""
    freed = paired.group_by("device", "port").agg(
        claimed=pl.col("valid_to").has_nulls(), valid_from=pl.col("valid_to").max()
    )
    return (
        seen.join(freed, on=["device", "port"], how="left")
        .filter(~pl.col("claimed").fill_null(False))
        .filter((pl.col("last_ts") >= pl.col("valid_from")).fill_null(True))
        .select("device", "port", "valid_from", link_id=name_of("device", "port"), side=pl.lit("a"))
    )
