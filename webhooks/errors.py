"""How a callout fails."""


class CalloutError(Exception):
    """Its message goes to logs, status and Events, so it never holds a credential, a full address or a raw reply."""
