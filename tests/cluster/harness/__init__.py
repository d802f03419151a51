"""A real cluster of two nodes, inside a user namespace that changes nothing on the machine.

`python -m tests.cluster` first downloads what is needed (`downloads`), since the namespace has no way out. It then
starts `init` as process 1 of new namespaces (`namespaces`). That brings up the control plane, DNS, a registry and the
nodes (`cluster`, `nodes`), and runs the tests. All that they write is in memory, and all ends with process 1.
"""
