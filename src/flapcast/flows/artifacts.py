"""The tables that stages leave in Prefect's UI."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

import polars as pl
from prefect.artifacts import create_table_artifact

from flapcast.errors import QualityError
from flapcast.models.risk.training import describe_model
from flapcast.pipeline import stages
from flapcast.publish.database import connect
from flapcast.queries.links import ranking_sql
from flapcast.storage.state import read_table
from flapcast.storage.workspace import Workspace
from flapcast.tables.records import QUALITY_CHECKS

_WORST_LINKS = 20


def with_artifact(stage: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(stage)
    def task(workspace: Workspace, *args: Any, **kwargs: Any) -> Any:
        try:
            result = stage(workspace, *args, **kwargs)
        except QualityError:
            _quality(workspace)
            raise
        if stage is stages.validate:
            _quality(workspace)
        elif stage is stages.train:
            facts = describe_model(result.folder, result.as_of)
            add_facts("model", f"The risk model as of {result.as_of}", facts)
        elif stage is stages.publish:
            with connect(workspace) as db:
                rows = db.sql(ranking_sql([], brief=True), params={"limit": _WORST_LINKS}).pl()
            _add_table("worst-links", f"The links most likely to flap, as of {result.as_of}", rows)
        return result

    return task


def add_facts(key: str, description: str, facts: dict[str, object]) -> None:
    names = [name.replace("_", " ") for name in facts]
    _add_table(key, description, pl.DataFrame({"what": names, "value": map(str, facts.values())}))


def _quality(workspace: Workspace) -> None:
    with workspace.state() as db:
        checks = read_table(db, QUALITY_CHECKS).filter(pl.col("run_id") == pl.col("run_id").max())
    _add_table("quality", "The quality gate's expectations, failures first", checks.sort("passed"))


def _add_table(key: str, description: str, rows: pl.DataFrame) -> None:
    """Prefect refuses dates in a table, so the rows go through JSON."""
    create_table_artifact(json.loads(rows.write_json()), f"flapcast-{key}", description)
