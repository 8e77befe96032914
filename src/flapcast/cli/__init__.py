"""The command line. Commands import late, so that help and look-ups start fast."""
