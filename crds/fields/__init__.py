"""Models the blocks of fields that our resources are made of, one subject to a file.

A block of a spec is a `Model`, which refuses unknown fields. A block of a status is an `ExternalModel`, which ignores
them, because another version of the controller may have written it. For the same reason, the `stored_` functions
treat a status that can't be read as absent.
"""
