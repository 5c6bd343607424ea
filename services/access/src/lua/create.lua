#!lua
-- Stores a key and returns 1, unless its name is taken.
local keys, live, index = unpack(KEYS)
local name, digest, entry, key = unpack(ARGV)

if redis.call('HSETNX', keys, name, key) == 0 then
  return 0
end
redis.call('HSET', live, digest, key)
redis.call('ZADD', index, 0, entry)
return 1
