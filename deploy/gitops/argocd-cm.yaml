# Health checks for Argo CD, as a patch for its ConfigMap. docs/reference/gitops.md has the table that they follow.
# Argo CD does not open Lua's string and math libraries, so the scripts use neither.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.fleetscale.dev_GameServerSet: |
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "fleetscale has yet to see this spec."}
    end

    local function condition(name)
      for _, each in ipairs(obj.status.conditions or {}) do
        if each.type == name then return each end
      end
      return {reason = name, message = "not reported yet."}
    end

    local function health(status, cause)
      local detail = (cause.message or "") ~= "" and ": " .. cause.message or ""
      return {status = status, message = cause.reason .. detail}
    end

    local able, released = condition("AbleToCreate"), condition("Released")
    local adopted = obj.spec.adoptFrom and condition("Adopted")
    local handedBack = obj.spec.handBackTo and condition("HandedBack")

    -- A set that has handed everything back has no servers, and nothing else about it matters.
    if handedBack and handedBack.status == "True" then return health("Healthy", handedBack) end
    if able.status == "False" then return health("Degraded", able) end
    if handedBack then
      return health(handedBack.reason == "Refused" and "Degraded" or "Progressing", handedBack)
    end
    if released.reason == "Aborted" or released.reason == "Stalled" then return health("Degraded", released) end
    if adopted and adopted.status ~= "True" then
      if adopted.reason == "Refused" then return health("Degraded", adopted) end
      -- PruneLast removes the autoscaler that the set waits for only once the set is healthy.
      return health(adopted.reason == "WaitingForAutoscaler" and "Healthy" or "Progressing", adopted)
    end
    if released.status == "True" then return health("Healthy", released) end
    return health(released.reason == "Paused" and "Suspended" or "Progressing", released)
  resource.customizations.health.fleetscale.dev_FleetAutoscaler: |
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "fleetscale has yet to see this spec."}
    end

    local exceptions = {
      -- PruneLast removes the autoscaler that this one yields to only once this one is healthy.
      Yielding = "Healthy",
      -- The target may come later in the same sync, which Degraded would fail.
      TargetNotFound = "Progressing",
      TargetDeleting = "Progressing",
    }
    local conditions = {}
    for _, each in ipairs(obj.status.conditions or {}) do conditions[each.type] = each end

    local function health(status, cause)
      local detail = (cause.message or "") ~= "" and ": " .. cause.message or ""
      return {status = status, message = cause.reason .. detail}
    end

    local able, release = conditions.AbleToScale, conditions.ReleaseHealthy
    if able == nil then return {status = "Progressing", message = "AbleToScale: not reported yet."} end
    local status = able.status == "True" and "Healthy" or exceptions[able.reason] or "Degraded"
    -- A Fleet's release that has yet to be proven holds nothing up, since it may be long before anybody plays.
    if status == "Degraded" or release == nil or release.status ~= "False" then return health(status, able) end
    if release.reason ~= "RolledBack" then return health("Degraded", release) end
    -- The good template serves again, and no commit could clear this. The Fleet shows as OutOfSync.
    return health(status, status == "Healthy" and release or able)
  resource.customizations.health.fleetscale.dev_FleetDemand: |
    -- The autoscaler may come later in the same sync, which Degraded would fail.
    local waits = {NotSeen = true, AutoscalerNotFound = true, Deleting = true}
    for _, each in ipairs(obj.status and obj.status.conditions or {}) do
      if each.type == "Accepted" then
        local status = each.status == "True" and "Healthy" or waits[each.reason] and "Progressing" or "Degraded"
        local detail = (each.message or "") ~= "" and ": " .. each.message or ""
        return {status = status, message = each.reason .. detail}
      end
    end
    return {status = "Progressing", message = "Accepted: not reported yet."}
