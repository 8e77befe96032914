"""Settings of the quality gate, the lake and the cluster."""

from typing import Any, Literal

from pydantic import Field

from flapcast.settings.section import Section


class ExpectationSettings(Section):
    """An expectation of your own, under a name that you choose. It joins the quality gate."""

    table: Literal["optics_daily", "counters_daily", "signals_daily", "events"] = Field(
        examples=["optics_daily"]
    )
    """optics_daily, counters_daily, signals_daily or events. Its newest day is checked."""
    type: str = Field(examples=["expect_column_values_to_be_between"])
    """The expectation's name in Great Expectations."""
    kwargs: dict[str, Any] = Field(examples=[{"column": "temperature_max_c", "max_value": 75}])
    """Its arguments."""


class QualitySettings(Section):
    """The gate that data must pass before anything is published."""

    max_reject_share: float = Field(0.05, ge=0, le=1)
    """The share of a day's rows that may be rejected."""
    min_coverage: float = Field(0.8, ge=0, le=1)
    """The share of the trailing week's ports that must report on the newest day."""
    max_null_rise: float = Field(0.3, ge=0, le=1)
    """How far a reading's null share may rise above the trailing week's."""
    expectations: dict[str, ExpectationSettings] = Field(default_factory=dict)


class LakeSettings(Section):
    """What the lake keeps."""

    keep_raw_days: int | None = Field(None, ge=2, examples=[90])
    """Raw optics, counters and signals expire this many days before the newest night; if unset,
    never. Rollups, flaps and scores stay."""
    shard_rows: int = Field(600_000, ge=100)
    """The most rows of a day that are merged at a time, and half as many of counters. A million
    need about 1 GB."""


class ClusterSettings(Section):
    """A Dask cluster whose workers see the workspace under the same path."""

    scheduler: str | None = Field(None, examples=["tcp://dask-scheduler:8786"])
    """The scheduler's address. It needs flapcast[dask]."""
