"""Defines the error of an operator's request that is not carried out."""


class Refused(Exception):
    """The request makes no sense for the object as it stands."""
