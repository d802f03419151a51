"""Reads a callout's credentials from a Secret."""

import base64
from collections.abc import Mapping

from autoscaler.kube.client import Client
from autoscaler.kube.resources import SECRETS, ClusterError
from autoscaler.platforms.permissions import is_not_authorized
from crds.labels import CREDENTIALS_LABEL
from webhooks.client.errors import CalloutError


async def read_secret(client: Client, namespace: str, name: str) -> Mapping[str, str]:
    """Returns a Secret's decoded data. Raises CalloutError unless it has the credentials label.

    Without that check, whoever can write an autoscaler could have any Secret of the namespace sent to them.
    """
    try:
        secret = await client.get(SECRETS.path(namespace, name))
    except ClusterError as error:
        remedy = "; add it to the chart's callouts.secrets" if is_not_authorized(error) else ""
        raise CalloutError(f"can't read Secret {name}{remedy}: {error}") from None
    if secret["metadata"].get("labels", {}).get(CREDENTIALS_LABEL) != "true":
        raise CalloutError(f'Secret {name} needs the label {CREDENTIALS_LABEL}: "true"')
    return {key: base64.b64decode(value).decode(errors="replace") for key, value in (secret.get("data") or {}).items()}
