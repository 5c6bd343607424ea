#!lua
-- Takes one of a reward's stock for a spend, once. Returns whether the spend has it.
local stock, taken, claims = unpack(KEYS)
local claim, reward = unpack(ARGV)

local claimed = redis.call('HGET', claims, claim)
if claimed then
  return claimed ~= '' and 1 or 0
end
local limit = redis.call('HGET', stock, reward)
if limit and tonumber(redis.call('HGET', taken, reward) or 0) >= tonumber(limit) then
  return 0
end
redis.call('HINCRBY', taken, reward, 1)
redis.call('HSET', claims, claim, reward)
return 1
