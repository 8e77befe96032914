"""The backtest, its baselines and its metrics."""
