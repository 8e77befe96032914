"""Simulated jobs on a simulated fleet. They suffer its outages, and have no effect on it."""
