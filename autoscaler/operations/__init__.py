"""Carries out an operator's commands: hold, release, cordon, drain, sweep and migrate.

These run on the operator's machine, with direct reads and no caches. Most only leave a request on an object, as an
annotation or a label, for the controller to follow. Those that change servers do so through the controller's own
`ServerWriter`. Each returns what there is to say, and `autoscaler.cli` prints it. A request that makes no sense for the
object as it stands raises `Refused`.
"""
