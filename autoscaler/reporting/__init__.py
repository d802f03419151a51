"""Reports what the controllers do, in status, Events, metrics and debug lines."""
