"""The read-only questions: what-if, order and validate."""
