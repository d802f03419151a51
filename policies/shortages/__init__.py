"""Finds the stretches in which a target had nothing free, what caused each, and how many requests it turned away."""
