#!lua
-- Stores a reward. Returns 0 and writes nothing if the rules have a new version, whose currency
-- may differ from the reward's. An empty stock means no limit.
local versions, rewards, reward_index, stocks = unpack(KEYS)
local version_count, id, reward, index_entry, stock = unpack(ARGV)
if redis.call('LLEN', versions) ~= tonumber(version_count) then
  return 0
end
redis.call('HSET', rewards, id, reward)
redis.call('ZADD', reward_index, 0, index_entry)
if stock == '' then
  redis.call('HDEL', stocks, id)
else
  redis.call('HSET', stocks, id, stock)
end
return 1
