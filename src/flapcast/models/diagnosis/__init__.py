"""From features to symptoms, a cause, and the findings that support it."""
