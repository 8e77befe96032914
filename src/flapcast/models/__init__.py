"""Forecasts, risk and diagnosis."""
