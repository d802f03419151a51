"""Reads demand over time, as a `Trace`, from CSV files and from Prometheus.

A CSV is read in three steps: `csv_table` finds the table, `csv_trace` picks its columns, and `csv_times` and
`csv_numbers` read the cells. A format is settled once for a whole column. What had to be assumed becomes a note on the
trace, and what is ambiguous is a `TraceError` that names the flag to settle it. `strays` then drops counting errors.
"""
