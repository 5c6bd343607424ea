#!lua flags=allow-oom
-- Sets KEYS[1] to ARGV[1] unless it exists, and returns its value. A service must start on a full Redis.
return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'GET') or ARGV[1]
