-- Sends a health check to the service that it asks about, and any other to loyalty.

local SERVICES = {}
for name in ("{{ service_names }}"):gmatch("%S+") do
  SERVICES[name] = name
end

function envoy_on_request(request)
  local body = request:body()
  local asked = body and body:getBytes(0, body:length()):match("loyaltymesh%.(%l+)%.")
  request:headers():replace("x-health-target", SERVICES[asked] or "loyalty")
end
