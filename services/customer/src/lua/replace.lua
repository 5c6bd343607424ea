#!lua
-- Creates, updates or deletes one customer with its lookups. An empty argument means "none".
-- ARGV: the eight values named below, then the old customer's index entries, then the new one's.
local records, emails, origins, index, erasing, erasures = unpack(KEYS)
local id, old_etag, old_email, old_origin, record, email, origin, old_entries = unpack(ARGV, 1, 8)
-- The caller begins the erasure at once, so it falls due only if that fails.
local ERASURE_LEASE_MS = 5000

local function is_taken(hash, key)
  return key ~= '' and (redis.call('HGET', hash, key) or id) ~= id
end

local stored = redis.call('HGET', records, id)
if (stored and stored:match('^{"etag":"(%x+)"') or '') ~= old_etag or is_taken(origins, origin) then
  return 'outdated'
elseif is_taken(emails, email) then
  return 'email taken'
elseif redis.call('HEXISTS', erasing, id) == 1 then
  return 'erasing'
end

redis.call('HDEL', emails, old_email)
redis.call('HDEL', origins, old_origin)
for i = 9, #ARGV do
  if i < 9 + old_entries then
    redis.call('ZREM', index, ARGV[i])
  else
    redis.call('ZADD', index, 0, ARGV[i])
  end
end
if record == '' then
  redis.call('HDEL', records, id)
  redis.call('HSET', erasing, id, old_etag)
  redis.call('ZADD', erasures, redis.call('TIME')[1] * 1000 + ERASURE_LEASE_MS, id)
  return 'done'
end
redis.call('HSET', records, id, record)
if email ~= '' then
  redis.call('HSET', emails, email, id)
end
if origin ~= '' then
  redis.call('HSET', origins, origin, id)
end
return 'done'
