#!lua flags=allow-oom
-- Gives spends a new row, if they are in one of the states in ARGV[1]. An unknown spend counts as
-- reserved. Returns each one's row afterwards.
-- KEYS: the index of vouchers, the codes, then each spend's member.
-- ARGV, for each spend: its id, its new row and, or else '', its index entry, its code and whose that is.
local rows = {}
for i = 1, #KEYS - 2 do
  local member = KEYS[i + 2]
  local id, row, entry, code, owner = unpack(ARGV, 5 * i - 3, 5 * i + 1)
  rows[i] = redis.call('HGET', member, id) or 'reserved'
  if ARGV[1]:find(rows[i]:match('^%l+'), 1, true) then
    rows[i] = row
    redis.call('HSET', member, id, row)
    if entry ~= '' then
      redis.call('ZADD', KEYS[1], 0, entry)
      redis.call('HSET', KEYS[2], code, owner)
    end
  end
end
return rows
