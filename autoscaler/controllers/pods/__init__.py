"""Does for plain pods what a game platform does for its servers: protects those in use, and ends those that are over.

`targets` knows which sets and workloads have plain pods. `controller` labels each pod that holds players or has an
ops-state, and deletes each whose game has exited, as `policies.model.pods_in_use` decides. `budget_keeper` keeps the
two disruption budgets of `budgets` in each such namespace; they select by those labels, and so refuse an eviction.
"""
