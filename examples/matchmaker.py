#!/usr/bin/env python3
"""A matchmaker with a queue of its own. It allocates one ticket at a time, and tells the gateway how many wait.

It needs only Python. The token for reporting demand comes from $DEMAND_TOKEN.
"""

import argparse
import http.client
import json
import os
import ssl
import sys
import threading
import time
import urllib.error
import urllib.request
import uuid

REPORT_SECONDS = 5
# The gateway holds a request for up to 60 s, and then refuses it.
TIMEOUT_SECONDS = 90
RETRY_SECONDS = 1
NONE_FREE = (429, 409)
UNAVAILABLE = 503
# For this long, the gateway knows a ticket's server by its key.
RECOVERY_SECONDS = 15


class Matchmaker:
    def __init__(self, options):
        self.options = options
        self.waiting = options.tickets
        self.line_changed = threading.Event()
        self.tls = ssl.create_default_context(cafile=options.ca)
        self.tls.check_hostname = not options.any_name
        if options.cert:
            self.tls.load_cert_chain(options.cert, options.key)

    def call(self, method, path, body, headers=None):
        headers = {"Content-Type": "application/json"} | (headers or {})
        request = urllib.request.Request(self.options.gateway + path, json.dumps(body).encode(), headers, method=method)
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS, context=self.tls) as reply:
            return json.load(reply)

    def keep_reporting(self):
        """Reports on each change, and often enough that the report does not lapse. A failure stops no allocation."""
        while True:
            self.line_changed.clear()
            self.report()
            self.line_changed.wait(REPORT_SECONDS)

    def report(self):
        path = f"/demand/{self.options.namespace}/{self.options.autoscaler or self.options.fleet}"
        token = {"Authorization": f"Bearer {os.environ.get('DEMAND_TOKEN', '')}"}
        try:
            self.call("PUT", path, {"waiting": self.waiting}, token)
        except OSError as error:
            print(f"The report failed: {explained(error)}", file=sys.stderr)

    def allocate(self):
        """Asks again after a refusal, and for a while after a broken call. The key makes all tries share one server."""
        selector = {"matchLabels": {"agones.dev/fleet": self.options.fleet}}
        request = {"namespace": self.options.namespace, "gameServerSelectors": [selector]}
        key = {"Idempotency-Key": str(uuid.uuid4())}
        failures = 0
        while True:
            try:
                return self.call("POST", "/gameserverallocation", request, key)
            except (OSError, http.client.HTTPException) as error:
                status = getattr(error, "code", UNAVAILABLE)
                failures = 0 if status in NONE_FREE else failures + 1
                if status not in (*NONE_FREE, UNAVAILABLE) or failures * RETRY_SECONDS >= RECOVERY_SECONDS:
                    raise
                if failures:
                    print(f"Trying again: {explained(error)}", file=sys.stderr)
            time.sleep(RETRY_SECONDS)

    def run(self):
        threading.Thread(target=self.keep_reporting, daemon=True).start()
        began = time.monotonic()
        for ticket in range(1, self.options.tickets + 1):
            server = self.allocate()
            self.waiting -= 1
            self.line_changed.set()
            print(f"Ticket {ticket} got {server['gameServerName']} after {time.monotonic() - began:.0f} s", flush=True)
        self.report()


def explained(error):
    if isinstance(error, urllib.error.HTTPError):
        return f"{error.code} {error.read().decode(errors='replace')}"
    return str(error)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gateway", help="its URL, as https://HOST:PORT")
    parser.add_argument("namespace")
    parser.add_argument("fleet")
    parser.add_argument("--autoscaler", help="its name, if not the fleet's")
    parser.add_argument("--tickets", type=int, default=1)
    parser.add_argument("--ca", help="the authority of the gateway's certificate")
    parser.add_argument("--any-name", action="store_true", help="check only its authority: Agones's own has no name")
    parser.add_argument("--cert", help="the client certificate that the allocator accepts")
    parser.add_argument("--key", help="its key")
    options = parser.parse_args()
    if not options.gateway.startswith(("https://", "http://")):
        parser.error("the gateway's URL must begin with https://")
    if options.any_name and not options.ca:
        parser.error("--any-name needs --ca, or any public certificate would pass")
    try:
        Matchmaker(options).run()
    except (OSError, http.client.HTTPException) as error:
        sys.exit(f"The allocation failed: {explained(error)}")


if __name__ == "__main__":
    main()
