"""Implements the `fleetscale` command: it parses arguments, calls the package that does the work, and prints.

`app` maps each command to its module, and loads only the one that is run. `--help` loads them all, so anything slow to
import is imported inside the command that needs it. The `*_options` modules declare the flags that commands share,
`inputs`, `requests` and `history_options` turn failures into messages and exit statuses, and `output/` prints. A
command's docstring is its help, and its entry in the manual's reference.
"""
