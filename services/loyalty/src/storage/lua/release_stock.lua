#!lua flags=allow-oom
-- Puts back what the spends in ARGV have taken, and leaves a mark that refuses a late take.
local _, taken, claims = unpack(KEYS)
for _, claim in ipairs(ARGV) do
  local reward = redis.call('HGET', claims, claim) or ''
  if reward ~= '' then
    redis.call('HINCRBY', taken, reward, -1)
  end
  redis.call('HSET', claims, claim, '')
end
