#!lua flags=allow-oom
-- KEYS: the due set. ARGV: the id, the delay in milliseconds.
local time = redis.call('TIME')
redis.call('ZADD', KEYS[1], 'XX', time[1] * 1000 + math.floor(time[2] / 1000) + ARGV[2], ARGV[1])
