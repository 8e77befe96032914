"""A night's stages and their order. Nothing here imports Prefect."""
