#!lua
-- Stores the messages whose keys are new, but for those caused before their customer was erased.
-- Returns how many it stored.
-- ARGV, for each: its key, the message, '1' to queue it for SMTP, its two index entries, its
-- customer, and when it was caused, in microseconds.
local messages, index, queue, erased = unpack(KEYS)
local now_ms = redis.call('TIME')[1] * 1000

local accepted = 0
for i = 1, #ARGV, 7 do
  local key, message, queued, entry, customer_entry, customer, caused_at = unpack(ARGV, i, i + 6)
  local erased_at = tonumber(redis.call('HGET', erased, customer) or -1)
  if tonumber(caused_at) > erased_at and redis.call('HSETNX', messages, key, message) == 1 then
    accepted = accepted + 1
    redis.call('ZADD', index, 0, entry, 0, customer_entry)
    if queued == '1' then
      redis.call('ZADD', queue, now_ms, key)
    end
  end
end
return accepted
