#!lua
-- Appends commands to their members' inboxes, unless their ids are known.
-- KEYS: the due set, the backlog and the refused index, then for each command its member's head, inbox and requests.
-- ARGV: when a member falls due, in milliseconds, and the limits on an inbox and on the backlog,
--   then for each command: its member, request key, submission, token, JSON, whether it
--   'makes a member', 'must pass' a full inbox and a freeze, or is 'ordinary', and the last erasure that
--   its sender knows of, or 'any'.
-- Returns for each: 'queued', 'no member', 'erased', 'frozen', 'full', or the row of the known request.
local due, backlog_key, refused = KEYS[1], KEYS[2], KEYS[3]
local time = redis.call('TIME')
local due_ms = time[1] * 1000 + math.floor(time[2] / 1000) + ARGV[1]
local max_inbox, max_backlog = tonumber(ARGV[2]), tonumber(ARGV[3])
local backlog = tonumber(redis.call('GET', backlog_key) or 0)
local queued = 0

local function enqueue(head, inbox, requests, member, request, submission, token, command, nature, known_erasure)
  local known = redis.call('HGET', requests, request)
  if known then
    return known
  end
  local last, last_token, frozen, erasure =
    unpack(redis.call('HMGET', head, 'command', 'command_token', 'frozen', 'erasure'))
  if known_erasure ~= 'any' and known_erasure ~= (erasure or '') then
    return 'erased'
  elseif nature ~= 'must pass' and frozen then
    return 'frozen'
  elseif nature ~= 'makes a member' and not last then
    return 'no member'
  elseif nature ~= 'must pass' and (backlog + queued >= max_backlog or redis.call('LLEN', inbox) >= max_inbox) then
    return 'full'
  end

  local number = string.format('%d', (last or 0) + 1)
  redis.call('HSET', head, 'command', number, 'command_token', token)
  redis.call('HSET', requests, request, submission)
  if redis.call('HDEL', requests, 'refused ' .. request) == 1 then
    redis.call('ZREM', refused, redis.call('HGET', requests, 'listed ' .. request) or '')
    redis.call('HDEL', requests, 'listed ' .. request)
  end
  redis.call('RPUSH', inbox, table.concat({ number, token, last_token or '0', command }, ' '))
  redis.call('ZADD', due, 'NX', due_ms, member)
  queued = queued + 1
  return 'queued'
end

local answers = {}
for i = 1, #KEYS / 3 - 1 do
  answers[i] = enqueue(KEYS[3 * i + 1], KEYS[3 * i + 2], KEYS[3 * i + 3], unpack(ARGV, 7 * i - 3, 7 * i + 3))
end
if queued > 0 then
  redis.call('INCRBY', backlog_key, queued)
end
return answers
