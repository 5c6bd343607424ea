#!lua flags=allow-oom
-- For a Redis that went back in time: empties a member's inbox, and takes up the workflow's numbering.
-- Only the repair's own commit can follow. Does nothing, and returns 0, if the member has changed
-- since it was read.
-- ARGV: the seven values named below, then steps of three: 'park' a request to queue it again, 'close'
--   one with the outcome (and take it off the list of approvals), or 'note' what is lost.
local head, inbox, requests, parked, lost, approvals, backlog = unpack(KEYS)
local old_command, old_record, applied, applied_token, record, record_token, outcome = unpack(ARGV, 1, 7)

local command, stored = unpack(redis.call('HMGET', head, 'command', 'record'))
if (command or '0') ~= old_command or (stored or '0') ~= old_record then
  return 0
end
for i = 8, #ARGV, 3 do
  local step, subject, entry = unpack(ARGV, i, i + 2)
  local row = redis.call('HGET', requests, subject)
  if step == 'note' then
    redis.call('SADD', lost, subject)
  elseif row and step == 'park' then
    redis.call('RPUSH', parked, row)
    redis.call('HDEL', requests, subject)
  elseif row then
    redis.call('HSET', requests, subject, row:match('^[^\n]*') .. '\n' .. outcome)
    redis.call('ZREM', approvals, entry)
  end
end
redis.call('DECRBY', backlog, redis.call('LLEN', inbox))
redis.call('DEL', inbox)
redis.call('HSET', head, 'command', applied, 'command_token', applied_token, 'applied', applied,
  'applied_token', applied_token, 'record', record, 'record_token', record_token,
  'rebased', '', 'frozen', 'a repair has yet to finish')
return 1
