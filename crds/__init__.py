"""Defines the resources that users write, and the parts of other projects' resources that we read. It does no I/O.

Each of our kinds is a pydantic model in a file of its own, made of the blocks in `fields/`. A model is the one source
of its validation, of its CRD in `generated/`, and of its reference page, so a field's description is what users read.
A model is checked at three levels. Field constraints and `rules` hold both here and in the API server. `faults` are
errors that only we can find, such as a bad cron line. `cautions` are warnings about what is valid but probably a
mistake. `external/` models other projects' kinds, and `parsing/` reads the small formats inside fields.
"""
