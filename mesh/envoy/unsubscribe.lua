-- The link in a marketing email. A GET shows a button and changes nothing, since scanners follow
-- links. A POST is RFC 8058's one click, or that button, and becomes a call of Unsubscribe.

local HEADERS = {
  ["content-type"] = "text/html; charset=utf-8",
  ["content-security-policy"] = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'",
  ["cache-control"] = "no-store",
  ["referrer-policy"] = "no-referrer",
}
local QUESTION = '<p>Do you want to stop getting our marketing emails?</p>'
  .. '<form method="post"><button name="List-Unsubscribe" value="One-Click">Unsubscribe</button></form>'
local ANSWERS = {
  ["200"] = "<p>You are unsubscribed, and will get no more marketing emails from us.</p>",
  ["400"] = "<p>This link is not valid.</p>",
  ["404"] = "<p>This link is not valid, or no longer needed.</p>",
}

local function page(content)
  return '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">'
    .. '<meta name="color-scheme" content="light dark"><title>Unsubscribe</title>'
    .. '<main style="font: 1.1rem system-ui; max-width: 30rem; margin: 4rem auto; padding: 1rem">'
    .. "<h1>Unsubscribe</h1>" .. content .. "</main></html>"
end

function envoy_on_request(request)
  if request:headers():get(":method") ~= "POST" then
    request:respond({ [":status"] = "200" }, page(QUESTION))
    return
  end
  request:streamInfo():dynamicMetadata():set("unsubscribe", "asked", true)
  local body = request:body()
  if body then
    body:setBytes("")
  end
  local headers = request:headers()
  headers:replace("content-type", "application/json")
  headers:remove("content-length")
  headers:replace(":path", "/api/unsubscribe/" .. (headers:get(":path"):match("^/unsubscribe/(%x+)") or "none"))
end

function envoy_on_response(response)
  if response:streamInfo():dynamicMetadata():get("unsubscribe") then
    local answer = ANSWERS[response:headers():get(":status")] or "<p>That did not work. Please try again later.</p>"
    local length = response:body(true):setBytes(page(answer))
    response:headers():replace("content-length", length)
  end
  for name, value in pairs(HEADERS) do
    response:headers():replace(name, value)
  end
end
