#!lua
-- Appends a version of the rules and, for a change of currency, rewrites the rewards with it.
-- Returns 0 and writes nothing if either has changed since it was read.
-- ARGV: the expected number of versions, the new version and, for a change of currency, the expected
--   number of rewards, then for each reward its id, its expected JSON and its new JSON.
local versions, rewards = unpack(KEYS)
if redis.call('LLEN', versions) ~= tonumber(ARGV[1]) then
  return 0
elseif ARGV[3] and redis.call('HLEN', rewards) ~= tonumber(ARGV[3]) then
  return 0
end
for i = 4, #ARGV, 3 do
  if redis.call('HGET', rewards, ARGV[i]) ~= ARGV[i + 1] then
    return 0
  end
end
redis.call('RPUSH', versions, ARGV[2])
for i = 4, #ARGV, 3 do
  redis.call('HSET', rewards, ARGV[i], ARGV[i + 2])
end
return 1
