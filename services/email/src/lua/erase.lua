#!lua flags=allow-oom
-- Empties messages, keeping their keys so that none is stored again, and notes when their customer was erased.
-- ARGV: the customer and the time, then for each message its key and its two index entries.
local messages, index, queue, erased = unpack(KEYS)
redis.call('HSET', erased, ARGV[1], ARGV[2])
for i = 3, #ARGV, 3 do
  local key, entry, customer_entry = unpack(ARGV, i, i + 2)
  redis.call('HSET', messages, key, '')
  redis.call('ZREM', index, entry, customer_entry)
  redis.call('ZREM', queue, key)
end
