-- Refuses what another website asks the user's browser to send here.

local ALLOWED_HOSTS = {}
for host in ("localhost 127.0.0.1 [::1] {{ allowed_hosts }}"):gmatch("%S+") do
  ALLOWED_HOSTS[host] = true
end

local function is_foreign(headers, route)
  -- A foreign name that resolves to this gateway is DNS rebinding.
  local host = headers:get(":authority"):lower()
  if not ALLOWED_HOSTS[(host:gsub(":%d+$", ""))] then
    return true
  end
  local origin = headers:get("origin")
  if origin and origin:lower():match("^https?://(.*)$") ~= host then
    return true
  end
  -- Opening a page of the dashboard changes nothing.
  if route:get("may_be_linked_to") and headers:get("sec-fetch-dest") == "document" then
    return false
  end
  -- An image or a link sends no Origin. "none" is an address that the user typed.
  local site = headers:get("sec-fetch-site")
  return site and site ~= "same-origin" and site ~= "none"
end

-- {% set foreign_site = "the request comes from another site, or its host is not in gateway.allowed_hosts" +%}
local MESSAGE = "{{ foreign_site }}"
local DETAILS = "{{ status_details(7, 'FOREIGN_SITE', foreign_site) }}"
local JSON = '{"code":7,"message":"' .. MESSAGE .. '","details":[{'
  .. '"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"FOREIGN_SITE","domain":"{{ error_domain }}"}]}'

function envoy_on_request(request)
  local headers = request:headers()
  local content_type = headers:get("content-type") or ""
  local is_grpc_web = content_type:find("^application/grpc%-web")
  if not is_foreign(headers, request:metadata()) then
    if is_grpc_web then
      -- For gateway_errors.yaml. Most clients send it anyway.
      headers:replace("x-grpc-web", "1")
    end
  elseif is_grpc_web then
    request:respond({
      [":status"] = "200",
      ["grpc-status"] = "7",
      ["grpc-message"] = MESSAGE,
      ["grpc-status-details-bin"] = DETAILS,
    })
  elseif content_type:find("^application/grpc") then
    request:respond({ [":status"] = "403", ["grpc-status-details-bin"] = DETAILS }, MESSAGE)
  else
    request:respond({ [":status"] = "403", ["content-type"] = "application/json" }, JSON)
  end
end
