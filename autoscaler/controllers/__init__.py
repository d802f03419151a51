"""Holds the reconcilers, one folder for each subject. `autoscaler.manager` lists them.

Each is told of changes by the cluster state, queues a name, and then works from the present state of things. What to do
is decided in `policies`. Before it takes anything out of service, a controller has `state.validator` recheck the
decision, and it changes servers only through `state.server_writer`.
"""
