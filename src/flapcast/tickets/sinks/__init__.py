"""Where tickets go: one module per tracker, and the webhook."""
