"""A Prometheus textfile, so that a pipeline that has gone silent is noticed."""

from prometheus_client import CollectorRegistry, Gauge, write_to_textfile

from flapcast.enums import Status, WarningKind
from flapcast.publish.database import connect
from flapcast.quality.freshness import newest_rows
from flapcast.storage.atomic import replacing
from flapcast.storage.workspace import Workspace

# Each gauge's help text and query. The last column is the value, and the others are its labels.
_GAUGES = {
    "last_success_timestamp_seconds": (
        "When the last night that published ended; 0 if none has.",
        "SELECT coalesce(epoch(max(finished_ts)), 0) FROM runs WHERE status = 'published'",
    ),
    "last_run_failed": (
        "1 if the last night failed or was interrupted, or its quality gate failed.",
        """SELECT status IN ('failed', 'gate_failed', 'interrupted') FROM runs
        WHERE kind = 'nightly' ORDER BY run_id DESC LIMIT 1""",
    ),
    "data_age_seconds": (
        "The age of the newest observation when the last night that published ended.",
        """SELECT epoch(finished_ts) - epoch(newest_ts) FROM runs
        WHERE status = 'published' ORDER BY run_id DESC LIMIT 1""",
    ),
    "links": (
        "Links by status.",
        f"""SELECT status, count(link_id) FROM (SELECT unnest({[*map(str, Status)]}) AS status)
        LEFT JOIN risk USING (status) GROUP BY ALL ORDER BY ALL""",
    ),
    "recommendations": (
        "Recommendations by action, and by the guard that holds them back.",
        """SELECT action, coalesce(held_by, 'none') AS held_by, count(*)
        FROM recommendations GROUP BY ALL ORDER BY ALL""",
    ),
    "data_warnings": (
        "Warnings about the data itself, by kind.",
        f"""SELECT kind, count(detail) FROM (SELECT unnest({[*map(str, WarningKind)]}) AS kind)
        LEFT JOIN data_warnings USING (kind) GROUP BY ALL ORDER BY ALL""",
    ),
    "open_tickets": ("Open tickets.", "SELECT count(*) FROM tickets WHERE state = 'open'"),
    "refused_files": (
        "Files that could not be read, and have been neither corrected nor forgotten.",
        "SELECT count(*) FROM files WHERE status = 'refused'",
    ),
}


def write_metrics(workspace: Workspace) -> None:
    registry = CollectorRegistry()
    with connect(workspace) as db:
        for name, (meaning, query) in _GAUGES.items():
            result = db.sql(query)
            if rows := [row for row in result.fetchall() if row[-1] is not None]:
                gauge = Gauge(f"flapcast_{name}", meaning, result.columns[:-1], registry=registry)
                for *labels, value in rows:
                    (gauge.labels(*labels) if labels else gauge).set(value)
    name, meaning = "newest_data_timestamp_seconds", "The newest stored row of each source."
    newest = Gauge(f"flapcast_{name}", meaning, ["source"], registry=registry)
    for source, ts in newest_rows(workspace.lake).items():
        newest.labels(source).set(ts.timestamp())
    write_to_textfile(str(workspace.metrics), registry)


def set_last_run_failed(workspace: Workspace) -> None:
    """Change only that gauge, which needs neither the state nor the database."""
    name, meaning = "flapcast_last_run_failed", _GAUGES["last_run_failed"][0]
    lines = workspace.metrics.read_text("utf-8").splitlines() if workspace.metrics.exists() else []
    lines = [line for line in lines if name not in line]
    lines += [f"# HELP {name} {meaning}", f"# TYPE {name} gauge", f"{name} 1.0", ""]
    with replacing(workspace.metrics) as draft:
        draft.write_text("\n".join(lines), "utf-8")
