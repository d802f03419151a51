"""Lays out the charts of the simulation's page and of the dashboard.

`axes` picks the ticks, `figures` turns series into the outlines and places of one chart, and `tooltip` lists the texts
that follow the crosshair. The macros of `templates/charts.html` turn those values into markup. A chart is an SVG that
stretches to any width, with HTML labels that keep their size. `charts.js` only moves the crosshair.
"""
