"""Generates the files that follow from others, and builds releases. None of this is installed.

`make generate` runs `generate`, which writes the CRDs, the manual's reference pages (`reference`), the platforms' part
of the chart (`platforms`), the copies of the version (`version`) and the plain manifest (`chart`). Tests fail if any of
those is out of date. `release` is a command of its own.
"""
