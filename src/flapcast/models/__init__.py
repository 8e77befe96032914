"""From a history to risks, forecasts and causes. `scoring` and `lifecycle` are the ways in."""
