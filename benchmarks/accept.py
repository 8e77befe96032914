"""Does `accept` find what is planted in simulated pods? `python -m benchmarks.accept`.

A defect is found if its link gets the right verdict, with the right reason among those
given. A good link has no planted defect, no other fault and no flap.
"""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import polars as pl

from flapcast.cli.output import print_rows
from flapcast.pipeline.writing import ingest_and_log
from flapcast.policy.acceptance.verdicts import judge_pod
from flapcast.simulate.parallel import in_parallel
from flapcast.simulate.pod import PLANTED, write_pod
from flapcast.sources.reader import ReadOptions
from flapcast.storage.workspace import Workspace

RIGHT = {
    "dark_lane": "fail (dead_laser|lasers_off)",
    "loss": "fail high_loss",
    "weak_tx": "fail (low_tx|weak_laser)",
    "high_ber": "fail ber",
    "hot": "fail heat",
    "weak_rx": "fail weak_lane",
    "flaps": "fail flaps",
    "swapped": "fail miscabled",
    "silent": "no_data silent",
    "falls_silent": "no_data (stopped|silent)",
}

col = pl.col


def judged(seed: int, links: int, each: int = 8) -> pl.DataFrame:
    """Each link's `defect`, its `verdict`, the kinds of its `reasons`, and if that is `right`."""
    with TemporaryDirectory() as folder:
        truth = write_pod(seed, links, inputs := Path(folder, "inputs"), each=each)
        workspace = Workspace(Path(folder))
        assert not ingest_and_log(workspace, [inputs], ReadOptions())
        pod = judge_pod(workspace, None, None)
    defects, rows = dict(truth.rows()), []
    for link, verdict, reasons, _ in pod.links:
        defect = defects.get(link.link_id, "good")
        kinds = [why.facts.get("finding", why).kind.name.lower() for why in reasons]
        found = any(re.fullmatch(RIGHT.get(defect, ""), f"{verdict} {kind}") for kind in kinds)
        rows.append((seed, defect, str(verdict), " ".join(kinds), found))
    return pl.DataFrame(rows, ["seed", "defect", "verdict", "reasons", "right"], orient="row")


@click.command(help=__doc__)
@click.option("--first-seed", default=3000)
@click.option("--pods", default=6)
@click.option("--links", default=4096)
def main(first_seed: int, pods: int, links: int) -> None:
    rows = pl.concat(in_parallel(judged, [(first_seed + n, links) for n in range(pods)]))
    counts = {name: (col("verdict") == name).sum() for name in ("fail", "no_data", "pass")}
    by_defect = rows.group_by(col("defect").cast(pl.Enum([*PLANTED, "other", "good"])))
    good = rows.filter(defect="good")
    for table in (
        by_defect.agg(links=pl.len(), **counts, found=col("right").sum()).sort("defect"),
        good.group_by("seed").agg(good=pl.len(), **counts).sort("seed"),
        good.filter(verdict="fail")["reasons"].value_counts(sort=True),
    ):
        print_rows(table.columns, table.rows(), "table")


if __name__ == "__main__":
    main()
