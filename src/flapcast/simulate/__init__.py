"""A simulated fleet, for the demo, tests and benchmarks only."""
