"""Pure decisions: a Snapshot goes in and a Decision comes out. No I/O, no clock, integer arithmetic."""
