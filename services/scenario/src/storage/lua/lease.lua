#!lua flags=allow-oom
-- Takes or renews a lease. ARGV: the holder, the lease in milliseconds. Returns whether it is theirs.
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then
  return 0
end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
