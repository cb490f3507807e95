-- Argo CD's health of a KubeadmControlPlane, an RKE2ControlPlane or a MachineDeployment. It needs no Lua library.
local status = obj.status or {}
-- Argo CD reads an object in its manifest's version. In v1beta1 the top-level conditions and counters mean other things.
local v1beta2 = status.v1beta2 or status
local generation = obj.metadata.generation

local all, holding = {}, {}
for _, condition in ipairs(v1beta2.conditions or {}) do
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
  -- A new spec may be the fix.
  if holding[name] and holding[name].observedGeneration == generation then return because("Degraded", holding[name]) end
end

-- Once a control plane is handed over, upstream keeps its counters no longer.
local settled = all.Settled
local stale = handedOver
if settled then stale = settled.observedGeneration ~= generation end
if stale or status.observedGeneration ~= generation then
  return { status = "Progressing", message = "The current spec has not been observed yet" }
end
for _, name in ipairs({ "Blocked", "StepFailed", "Waiting" }) do
  if holding[name] then return because("Progressing", holding[name]) end
end
local healthy = { status = "Healthy", message = "It matches its spec" }
if settled then return holding.Settled and healthy or because("Progressing", settled) end

-- A pool, or a control plane that upstream runs, has no condition Settled.
for _, name in ipairs({ "Deleting", "Remediating", "RollingOut", "ScalingUp", "ScalingDown" }) do
  if holding[name] then return because("Progressing", holding[name]) end
end
if not holding.Available then return because("Progressing", all.Available or { reason = "Not yet Available" }) end
if all.MachinesReady and not holding.MachinesReady then return because("Progressing", all.MachinesReady) end
local wanted = obj.spec.replicas or 1
for _, count in ipairs({ "replicas", "readyReplicas", "upToDateReplicas" }) do
  local found = (count == "replicas" and status or v1beta2)[count] or 0
  if found ~= wanted then return { status = "Progressing", message = count .. " is " .. found .. " of " .. wanted } end
end
return healthy
