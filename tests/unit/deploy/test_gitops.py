"""The health check for Argo CD gives the manual's verdicts. Its Lua runs on Lua 5.1 with Argo CD's libraries."""

import pytest
from lupa.lua51 import LuaRuntime

from tests.support.health_checks import ARGO, CASES, FLUX, UNSEEN, a_scaler, a_set


def argo(manifest):
    lua = LuaRuntime()
    script = ARGO["data"][f"resource.customizations.health.fleetscale.dev_{manifest['kind']}"]
    lua.globals().obj = lua.table_from(manifest, recursive=True)
    lua.execute('debug.setmetatable("", nil); string, math, io, debug, coroutine, os, python = nil')
    return dict(lua.execute(script))


@pytest.mark.parametrize(("manifest", "verdict", "reason"), CASES.values(), ids=CASES)
def test_argo_cd(manifest, verdict, reason):
    health = argo(manifest)
    assert health["status"] == verdict
    assert health["message"] == f"{reason}: About {reason}." if reason else "yet" in health["message"]


@pytest.mark.parametrize("manifest", UNSEEN, ids=lambda each: each["kind"])
def test_argo_cd_waits_for_a_status(manifest):
    assert argo(manifest)["status"] == "Progressing"


@pytest.mark.parametrize("message", [{}, {"message": ""}])
def test_argo_cd_needs_no_message(message):
    for manifest, kind in [(a_set(None), "Released"), (a_scaler(True, "Ready"), "AbleToScale")]:
        manifest["status"]["conditions"] = [{"type": kind, "status": "True", "reason": "Fine"} | message]
        assert argo(manifest) == {"status": "Healthy", "message": "Fine"}


def test_flux_is_told_to_wait():
    """Otherwise it never evaluates the expressions."""
    assert FLUX["spec"]["wait"] is True
