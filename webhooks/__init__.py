"""Asks webhooks, Wasm plugins and Prometheus for a size, and answers webhook calls from Agones.

`client` makes the callouts of an autoscaler, and `plugins` runs its Wasm modules. `server` is the other end: it answers
Agones's own autoscaler. Both ends speak the message in `review`. Nothing here decides a size: a reply goes to the
policies as data, and a callout that fails raises `CalloutError`.

To serve a function of your own as a Webhook policy:

    from webhooks import serve

    serve(lambda request: request.status.allocated_replicas + 5, host="0.0.0.0")
"""

from webhooks.review import ScaleRequest
from webhooks.server import NoAnswer, serve

__all__ = ["NoAnswer", "ScaleRequest", "serve"]
