"""Defines the error that a failed callout raises."""


class CalloutError(Exception):
    """A callout gave no usable answer.

    The message goes to logs, status and Events, so it never holds a credential, a full address or a raw reply.
    """
