-- Closes two gaps in the transcoder, through which a REST body could cause a write that was not meant.
--
-- It drops the fields that it does not know. So this lists a body's fields in `x-json-fields`, such as
-- "purchases,purchases.amount", for the service to check. That header also marks a call as REST.
--
-- It sees that the body contradicts the path only if both spell the field alike. So this respells
-- the outermost keys in snake case.

-- Far more than the fields of any message. A body that reaches it has shown an unknown one by then.
local MAX_HEADER_BYTES = 8192

-- The index of the quote that closes the string opened at `from`.
local function string_end(json, from, quote)
  local stop = "[\\" .. quote .. "]"
  local at = json:find(stop, from + 1)
  while at and json:sub(at, at) == "\\" do
    at = json:find(stop, at + 2)
  end
  return at or #json
end

-- Calls `visit(path, first, last, depth)` with each key and its place in the text, while that returns
-- true. Like the transcoder, it takes single quotes and bare keys too.
local function each_key(json, visit)
  local parents, path, first, last, from = {}, "", 1, 0, 1
  while true do
    local at, _, token = json:find("([\"'{}:])", from)
    if not at then
      return
    elseif token == "{" then
      parents[#parents + 1] = path
    elseif token == "}" then
      path = table.remove(parents) or ""
    elseif token == ":" then
      local bare_first, bare_last = json:sub(from, at):find("[%w_$]+")
      if bare_first then
        first, last = from + bare_first - 1, from + bare_last - 1
      end
      local key = json:sub(first, math.min(last, first + 63)):gsub("[^%w_]", "?")
      local parent = parents[#parents] or ""
      path = (parent == "" and "" or parent .. ".") .. (key == "" and "?" or key)
      if not visit(path, first, last, #parents) then
        return
      end
      first, last = at, at - 1
    else
      first, at = at + 1, string_end(json, at, token)
      last = at - 1
    end
    from = at + 1
  end
end

function envoy_on_request(request)
  if request:headers():get(":path"):sub(1, 5) ~= "/api/" then
    return
  end
  -- A body that is too large ends the call while it is read, and that error must be JSON too.
  request:headers():replace("x-json-fields", "")
  local body = request:body()
  local json = body and body:getBytes(0, body:length()) or ""

  local paths, seen, header_bytes, respelt, copied = {}, {}, 0, {}, 0
  each_key(json, function(path, first, last, depth)
    if not seen[path] then
      seen[path], paths[#paths + 1], header_bytes = true, path, header_bytes + #path + 1
    end
    if depth == 1 and path:find("%u") then
      respelt[#respelt + 1] = json:sub(copied + 1, first - 1) .. json:sub(first, last):gsub("%u", "_%0"):lower()
      copied = last
    end
    return header_bytes < MAX_HEADER_BYTES
  end)

  request:headers():replace("x-json-fields", table.concat(paths, ","))
  if copied > 0 then
    body:setBytes(table.concat(respelt) .. json:sub(copied + 1))
  end
end
