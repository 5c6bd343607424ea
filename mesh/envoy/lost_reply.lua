-- The service has done the work. Its caller learns nothing but UNAVAILABLE.

function envoy_on_response(response)
  local body = response:body()
  if body then
    body:setBytes("")
  end
  -- The route has put the error's text into the headers. A reply that was an error has no more.
  local headers, trailers = response:headers(), response:trailers()
  if trailers then
    for _, name in ipairs({ "grpc-message", "grpc-status-details-bin" }) do
      trailers:replace(name, headers:get(name))
      headers:remove(name)
    end
  end
  (trailers or headers):replace("grpc-status", "14")
end
