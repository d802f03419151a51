"""Carries out an operator's commands: hold, release, cordon, drain, sweep and migrate."""
