"""From files to the lake: intake, row rules, staging, merging and daily rollups."""
