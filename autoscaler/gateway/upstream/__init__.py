"""Calls the allocator, in the protocol that the client used.

A message is sent once, whatever happens: the libraries' own retries and redirects are off. A failure becomes a `Reply`,
which says whether it is certain that nothing was sent. `endpoint` holds what both protocols share.
"""
