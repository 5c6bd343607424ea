#!lua flags=allow-oom
-- Sets KEYS[1] to ARGV[2] if its value is ARGV[1]. An empty ARGV[1] matches a missing key.
-- Returns the value that the key has afterwards.
local current = redis.call('GET', KEYS[1])
if (current or '') ~= ARGV[1] then
  return current
end
redis.call('SET', KEYS[1], ARGV[2])
return ARGV[2]
