#!lua flags=allow-oom
-- Drops the events that are older than ARGV[1] milliseconds, and notes the id of the last of them.
local events, trimmed = unpack(KEYS)
local first_kept_ms = math.max(redis.call('TIME')[1] * 1000 - ARGV[1], 1)

local last = redis.call('XREVRANGE', events, string.format('%d', first_kept_ms - 1), '-', 'COUNT', 1)[1]
if last then
  redis.call('SET', trimmed, last[1])
  redis.call('XTRIM', events, 'MINID', string.format('%d', first_kept_ms))
end
