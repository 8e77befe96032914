"""Joining links to the jobs that use them: blame, cost, and the risk of each host."""
