"""The order of the stages, and Prefect's flows around it."""
