"""The flows that prefect.yaml deploys."""

from flapcast.flows.orchestration import backfill, nightly, retrain

__all__ = ["backfill", "nightly", "retrain"]
