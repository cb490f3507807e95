-- Argo CD's health of a KubeadmControlPlane, an RKE2ControlPlane or a MachineDeployment. It needs no Lua library.
local status = obj.status or {}
local generation = obj.metadata.generation

local all, holding = {}, {}
for _, condition in ipairs(status.conditions or {}) do
  all[condition.type] = condition
  if condition.status == "True" then holding[condition.type] = condition end
end

local function because(health, condition)
  local message = condition.reason or condition.type
  if (condition.message or "") ~= "" then message = message .. ": " .. condition.message end
  return { status = health, message = message }
end

-- To upstream, a control plane that was handed over is paused. Quorate's own pause shows in Waiting.
local handedOver = (obj.metadata.annotations or {})["cluster.x-k8s.io/paused"] == "quorate"
if holding.Paused and not handedOver then return because("Suspended", holding.Paused) end
local waiting = holding.Waiting
if waiting and (waiting.reason == "Paused" or waiting.reason == "RolloutPaused" or waiting.reason == "RolloutHeld") then
  return because("Suspended", waiting)
end

if holding.TemporalUnavailable then return because("Degraded", holding.TemporalUnavailable) end
for _, name in ipairs({ "Blocked", "StepFailed" }) do
  -- A new spec may be the cure.
  if holding[name] and holding[name].observedGeneration == generation then return because("Degraded", holding[name]) end
end

if status.observedGeneration ~= generation then
  return { status = "Progressing", message = "The present spec has not been looked at yet" }
end
local unfinished = { "Blocked", "StepFailed", "Waiting", "Deleting", "Remediating", "RollingOut", "ScalingUp", "ScalingDown" }
for _, name in ipairs(unfinished) do
  if holding[name] then return because("Progressing", holding[name]) end
end
for _, name in ipairs({ "Available", "MachinesReady" }) do
  if not holding[name] then return because("Progressing", all[name] or { reason = "Not yet " .. name }) end
end
local wanted = obj.spec.replicas or 1
for _, count in ipairs({ "replicas", "readyReplicas", "upToDateReplicas" }) do
  if (status[count] or 0) ~= wanted then
    return { status = "Progressing", message = count .. " is " .. (status[count] or 0) .. " of " .. wanted }
  end
end
return { status = "Healthy", message = "It matches its spec" }
