"""Writes the simulator's report as one HTML file, which needs no other file and no network.

`charts` lays out the charts, and `page` fills in `templates/simulation.html` with them, the tables, the style and the
script. Only `page` imports Jinja, so the terminal's tables can share `charts` without the cost.
"""
