#!lua flags=allow-oom
-- Appends to the AOF and leaves no data. KEYS: a key that does not exist.
redis.call('SET', KEYS[1], '')
redis.call('DEL', KEYS[1])
