"""Talks to the Kubernetes API, and knows nothing of game servers.

`credentials` finds the cluster as kubectl does, `connection` keeps the login fresh, and `client` sends the few verbs
that we use. Lists and watches give raw JSON, so that `cache` can keep a slim record of each object and not the object.
`queue` runs the work that changes call for, `lease` elects the one process that may write, and `clock` gives the time,
so that a test can substitute its own. A failed request raises ClusterError, and a lost race Outdated.
"""
