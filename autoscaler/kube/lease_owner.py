"""Finds an owner for the Lease, so that it is deleted when the controller is uninstalled."""

import base64
import json

from autoscaler.kube.client import Json


def service_account_owner(authorization: str, namespace: str) -> Json | None:
    """Returns an owner reference to the service account whose token this is, if that is in the namespace.

    Only the token's claims are read. It is our own, so there is nothing to verify.
    """
    try:
        payload = authorization.split(".")[1]
        claims = json.loads(base64.urlsafe_b64decode(payload + "=="))["kubernetes.io"]
        account = claims["serviceaccount"]
        if claims["namespace"] != namespace:
            return None
        return {"apiVersion": "v1", "kind": "ServiceAccount", "name": account["name"], "uid": account["uid"]}
    except (LookupError, TypeError, ValueError):
        return None
