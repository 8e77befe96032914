"""The first screen: whether to believe it, what changed, what to do and what was held back."""

from datetime import date

from flapcast.enums import Priority, Status
from flapcast.queries.links import FINDINGS_BY_LINK, WITH_TICKET, WORK_ITEM
from flapcast.queries.results import Results, Row

_NOTABLE_RISE = 0.2

WARNINGS_BY_KIND = """
    SELECT DISTINCT ON (kind) kind,
        count(DISTINCT device) OVER (PARTITION BY kind) AS devices,
        coalesce(nullif(concat_ws(':', device, port), ''),
            CASE WHEN kind = 'too_many_signals' THEN 'the fleet'
                WHEN kind IN ('unknown_nodes', 'gpus_not_recorded') THEN 'the jobs'
                ELSE 'a file' END) AS place, detail
    FROM data_warnings ORDER BY kind, last_ts DESC NULLS FIRST, device, port
"""
"""Each kind of data warning, with its newest example."""


def brief(results: Results) -> Row:
    run = results.run
    counts = results.rows("SELECT status, count(*) AS links FROM risk GROUP BY ALL")
    earlier = "SELECT max(as_of) AS day FROM risk_history WHERE as_of < $as_of"
    previous_day = results.row(earlier, as_of=run["as_of"])["day"]
    failed = "FROM quality_checks WHERE run_id = $run_id AND NOT passed ORDER BY ALL"
    changes, advice = _changes(results, previous_day), _advice(results)
    return {
        "run": run,
        "counts": dict.fromkeys(Status, 0) | {row["status"]: row["links"] for row in counts},
        "trained": bool(results.rows("FROM risk WHERE basis = 'trained' LIMIT 1")),
        "failed_checks": results.rows(failed, run_id=run["run_id"]),
        "data_warnings": results.rows(WARNINGS_BY_KIND),
        "reused": results.rows(
            "FROM data_warnings WHERE kind = 'faulty_module_reused' ORDER BY ALL"
        ),
        "intake": _intake(results),
        "previous_day": previous_day,
        "worse": [row for row in changes if row["worse"]],
        "better": sum(not row["worse"] for row in changes),
        "to_do": [row for row in advice if row["to_do"]],
        "held": [row for row in advice if row["held_by"] is not None],
    }


def _intake(results: Results) -> Row:
    """The files read since an earlier day was published."""
    return results.row(
        """
        SELECT count(*) FILTER (status = 'refused') AS refused,
            coalesce(sum("rows"), 0) AS "rows", coalesce(sum(rejects), 0) AS rejects
        FROM files
        WHERE read_ts > ALL (
            SELECT finished_ts FROM runs WHERE status = 'published' AND as_of < $day
        )
        """,
        day=results.run["as_of"],
    )


def _changes(results: Results, previous_day: date | None) -> list[Row]:
    """Links whose status moved, or whose risk jumped. Falling silent is never an improvement."""
    return results.rows(
        """
        SELECT now.link_id, now.status, now.cause, now.p_flap_7d,
            was.status AS was_status, was.p_flap_7d AS was_p_flap_7d,
            now.status = 'unknown' OR list_position($statuses, now.status)
                <= list_position($statuses, coalesce(was.status, 'ok')) AS worse
        FROM risk AS now
        LEFT JOIN (FROM risk_history WHERE as_of = $day) AS was USING (link_id)
        WHERE now.status != coalesce(was.status, 'ok')
            OR now.status IN ('at_risk', 'watch') AND now.p_flap_7d - was.p_flap_7d >= $rise
        ORDER BY list_position($statuses, now.status), now.rank
        """,
        statuses=list(Status),
        day=previous_day,
        rise=_NOTABLE_RISE,
    )


def _advice(results: Results) -> list[Row]:
    """All that asks for work, and all that is held. A held link's repair may be both."""
    return results.rows(
        f"""
        SELECT advice.*, {WORK_ITEM}, hold
        FROM recommendations AS advice JOIN risk USING (link_id)
        JOIN work_items USING (link_id) {WITH_TICKET}
        LEFT JOIN ({FINDINGS_BY_LINK}) USING (link_id)
        WHERE held_by IS NOT NULL OR to_do
        ORDER BY list_position(['Quarantine', 'Release'], step),
            list_position($priorities, coalesce(advice.priority, 'medium')), step = 'Dampen',
            coalesce(gpu_hours_saved - if(action = 'quarantine', gpu_hours_given_up, 0), 0) DESC,
            rank
        """,
        priorities=list(Priority),
    )
