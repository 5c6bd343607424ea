#!lua flags=allow-oom
-- Saves the outcome of an attempt, even when Redis is full: otherwise the message would be sent again.
-- ARGV: its key, the message, and when it is due again, in milliseconds, or '' if it is not.
local messages, queue = unpack(KEYS)
local key, message, backoff_ms = unpack(ARGV)

if redis.call('HSTRLEN', messages, key) == 0 then
  -- It was erased on its way.
  return
end
redis.call('HSET', messages, key, message)
if backoff_ms == '' then
  redis.call('ZREM', queue, key)
else
  redis.call('ZADD', queue, 'XX', redis.call('TIME')[1] * 1000 + backoff_ms, key)
end
