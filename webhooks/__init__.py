"""Asks webhooks, Wasm plugins and Prometheus for a size, and answers webhook calls from Agones.

To serve a function of your own as a Webhook policy:

    from webhooks import serve

    serve(lambda request: request.status.allocated_replicas + 5, host="0.0.0.0")
"""

from webhooks.review import ScaleRequest
from webhooks.server import NoAnswer, serve

__all__ = ["NoAnswer", "ScaleRequest", "serve"]
