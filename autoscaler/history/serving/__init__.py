"""Serves the record over HTTP, from a controller or from the keeper.

`routes` answers the commands and the dashboard, and `copies` the pods that copy the record. Neither asks for
credentials, so `server` puts them on the record's own address, which in the chart is loopback, or else beside the
probes behind `loopback`'s check. Readers then come by a port-forward, and the API server decides who may.
"""
