"""The probability of a flap: the prior, the trained estimator, and its promotion."""
