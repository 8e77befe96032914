"""From a history to risks, forecasts and causes. Start at `scoring` and `risk.training`."""
