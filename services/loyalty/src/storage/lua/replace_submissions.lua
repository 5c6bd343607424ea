#!lua flags=allow-oom
-- Replaces the first line of rows, whatever outcome they have gained since they were read.
-- ARGV, for each: its field, the line that it had, and the new one.
for i = 1, #ARGV, 3 do
  local field, old, new = unpack(ARGV, i, i + 2)
  for _, name in ipairs({ field, 'refused ' .. field }) do
    local row = redis.call('HGET', KEYS[1], name) or ''
    if row:sub(1, #old) == old then
      redis.call('HSET', KEYS[1], name, new .. row:sub(#old + 1))
    end
  end
end
