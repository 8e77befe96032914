"""A small cluster whose outages and jobs a test writes down, to be read as files."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta

from flapcast.links.loading import load_history
from flapcast.pipeline.writing import ingest_and_log
from flapcast.policy.jobs.impact import assess_jobs
from flapcast.sources.reader import ReadOptions
from flapcast.tables.inputs import INPUTS

NOON = datetime(2025, 3, 10, 12, tzinfo=UTC)
TONIGHT = date(2025, 3, 11)
HOUR, DAY = 3600, 86_400


def at(seconds):
    return NOON + timedelta(seconds=seconds)


class Cluster:
    """gpu01 to gpu08 are under leaf1, and gpu09 to gpu16 under leaf2. Each leaf has 4 uplinks.

    Times are seconds from noon. A host's link has its name, and an uplink is up1-0 to up2-3.
    """

    def __init__(self, workspace, role="host"):
        self.workspace, self.rows, self.files = workspace, defaultdict(list), 0
        self.ends = {}
        for number in range(1, 17):
            host, leaf = f"gpu{number:02}", f"leaf{(number + 7) // 8}"
            self.cable(host, (host, "mlx5_0"), (leaf, f"h{number}"), role=role)
        for leaf in (1, 2):
            for up in range(4):
                spine = (f"spine{up % 2}", f"d{leaf}{up}")
                self.cable(f"up{leaf}-{up}", (f"leaf{leaf}", f"u{up}"), spine)
        for day in range(-9, 1):  # Both leaves log, up to the evening.
            for link in ("gpu08", "gpu16"):
                self.event(link, day * DAY + 10 * HOUR, "up", end=1)

    def cable(self, link_id, a, z, **details):
        self.ends[link_id] = a, z
        ends = dict(zip(("a_device", "a_port", "z_device", "z_port"), (*a, *z), strict=True))
        self.rows["links"].append({"link_id": link_id, **ends, **details})

    def event(self, link, seconds, state, end=0, **more):
        device, port = self.ends[link][end]
        row = {"ts": at(seconds), "device": device, "port": port, "state": state}
        self.rows["events"].append(row | more)

    def flap(self, link, seconds=-60, lasts=90):
        self.event(link, seconds, "down")
        if lasts:
            self.event(link, seconds + lasts, "up")

    def job(self, job_id="7", nodes="gpu[01-04]", start=-5 * HOUR, end=0, **more):
        times = {"start_ts": at(start), "end_ts": None if end is None else at(end)}
        row = {"job_id": job_id, "nodes": nodes, "state": "FAILED", "gpus": 32, **times}
        self.rows["job_steps" if "step_id" in more else "jobs"].append(row | more)

    def error(self, kind, seconds=None, job_id="7", **more):
        ts = None if seconds is None else at(seconds)
        self.rows["job_errors"].append({"kind": kind, "ts": ts, "job_id": job_id, **more})

    def settings(self, text):
        self.workspace.root.mkdir(exist_ok=True)
        (self.workspace.root / "flapcast.toml").write_text(text)

    def ingest(self):
        self.workspace.create()
        for name, rows in self.rows.items():
            self.files += 1
            path = self.workspace.inbox / f"{name}-{self.files}.parquet"
            INPUTS[name].frame(rows).write_parquet(path)
        self.rows.clear()
        assert not ingest_and_log(self.workspace, [], ReadOptions())
        return self

    def impact(self, as_of=TONIGHT):
        return assess_jobs(self.workspace, load_history(self.ingest().workspace, as_of))

    def interruptions(self, as_of=TONIGHT):
        return self.impact(as_of).tables["interruptions"]

    def blame(self, job_id="7"):
        rows = self.interruptions().filter(job_id=job_id)
        return defaultdict(float, rows["link_id", "probability"].rows())
