"""Tests on real nodes: `make test-cluster`. Anywhere else, none of them is collected."""

import os

collect_ignore_glob = [] if "FLEETSCALE_CLUSTER_BASE" in os.environ else ["*"]

if not collect_ignore_glob:
    from tests.cluster.support.fixtures import *  # noqa: F403
