"""A version of fleetscale as a folder of source: its program, its chart and its CRDs."""

import sys
from dataclasses import dataclass
from pathlib import Path

from autoscaler.kube.resources import CRDS
from autoscaler.sandbox.definitions import crds_in
from tests.support.shared import ROOT


@dataclass(frozen=True)
class Source:
    folder: Path

    @property
    def program(self):
        """The command that stands for `fleetscale`."""
        return "env", "-C", str(self.folder), f"PYTHONPATH={self.folder}", sys.executable, "-m", "autoscaler"

    @property
    def chart(self):
        return self.folder / "deploy/helm/fleetscale"

    async def install_crds(self, client):
        """Puts this version's CRDs in place of those that the cluster has."""
        for crd in crds_in(self.folder / "crds/generated"):
            await client.patch(CRDS.path(None, crd["metadata"]["name"]), {"spec": crd["spec"]})


TODAY = Source(ROOT)
