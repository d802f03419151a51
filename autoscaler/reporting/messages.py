"""Holds the warnings that both an autoscaler's status and the dry run give."""

NOTHING_SCALES = (
    "This autoscaler only advises, and no autoscaler of Agones's or ours sizes its target. "
    "Set mode: Apply, or bring the other one back."
)
ZERO_MAXIMUM = "0 removes every idle server and starts none; for no limit, leave the field out"
