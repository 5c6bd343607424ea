#!lua
-- Makes all of its writes if the hash KEYS[1] is still at a revision, and otherwise none.
-- ARGV: that revision and the next, then for each write how many arguments it has, its command,
--   its place in KEYS or 0 if it has no key, and those arguments.
if (redis.call('HGET', KEYS[1], 'revision') or '') ~= ARGV[1] then
  return 0
end
redis.call('HSET', KEYS[1], 'revision', ARGV[2])

local at = 3
while at <= #ARGV do
  local command, key, next_write = ARGV[at + 1], KEYS[tonumber(ARGV[at + 2])], at + 3 + ARGV[at]
  if key then
    redis.call(command, key, unpack(ARGV, at + 3, next_write - 1))
  else
    redis.call(command, unpack(ARGV, at + 3, next_write - 1))
  end
  at = next_write
end
return 1
