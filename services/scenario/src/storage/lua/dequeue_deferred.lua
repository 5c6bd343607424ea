#!lua flags=allow-oom
-- Removes events from a customer's retry queue, and the customer from the due set if none remain.
-- KEYS: the queue, the due set. ARGV: the customer id, the lexicographic upper bound.
redis.call('ZREMRANGEBYLEX', KEYS[1], '-', ARGV[2])
if redis.call('EXISTS', KEYS[1]) == 0 then
  redis.call('ZREM', KEYS[2], ARGV[1])
end
