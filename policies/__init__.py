"""Makes the scaling decisions: a Snapshot goes in and a Decision comes out. Nothing here does I/O or reads a clock."""
