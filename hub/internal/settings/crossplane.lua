-- Towline's preset for Crossplane composite resources and claims.
local generation = obj.metadata.generation
local found = {}
for _, condition in ipairs((obj.status or {}).conditions or {}) do
  local seen = condition.observedGeneration
  if seen == nil or generation == nil or seen >= generation then
    found[condition.type] = condition
  end
end

local function say(status, condition)
  return {status = status, message = condition.message or condition.reason}
end

local synced, ready = found.Synced, found.Ready
if synced and synced.reason == "ReconcilePaused" then
  return say("Suspended", synced)
elseif synced and synced.status == "False" then
  return say("Degraded", synced)
elseif not ready then
  return say("Progressing", {message = "Waiting for condition Ready"})
elseif ready.status == "True" then
  return say("Healthy", ready)
elseif ready.reason == "Unavailable" then
  return say("Degraded", ready)
end
return say("Progressing", ready)
