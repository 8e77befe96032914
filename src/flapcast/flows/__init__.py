"""Prefect's flows, tasks, artifacts and server, around the pipeline."""
