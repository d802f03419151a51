"""Status, Events and metrics."""
