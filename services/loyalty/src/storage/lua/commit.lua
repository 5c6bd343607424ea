#!lua flags=allow-oom
-- Stores those records of a snapshot that are new, with all that they set off, and takes their
-- commands out of the inbox. A script does not roll back, so every check comes before the first
-- write, and it must run even when Redis is full.
-- ARGV: the nine values named below, then for each record how many values it has, the seven of
--   `store`, and its other writes. An empty value means "none".
-- Returns how many commands still wait and how many records were new, or else why the snapshot does
-- not continue what is stored.
local head, inbox, requests, due, idle, backlog, totals = unpack(KEYS)
local channel, member, view, after, after_token, applied, applied_token, count, repairs = unpack(ARGV, 1, 9)
after, applied, count = tonumber(after), tonumber(applied), tonumber(count)
local last = after + count

local starts = { [after + 1] = 10 }
for number = after + 1, last do
  starts[number + 1] = starts[number] + 1 + ARGV[starts[number]]
end
local function token(number)
  return number == after and after_token or ARGV[starts[number] + 1]
end

local stored, stored_token, was_applied, rebased =
  unpack(redis.call('HMGET', head, 'record', 'record_token', 'applied', 'rebased'))
stored, was_applied = tonumber(stored or 0), tonumber(was_applied or 0)
if rebased and repairs ~= '1' then
  return 'a repair has yet to finish'
elseif stored > last then
  -- Another replica was quicker.
  return { redis.call('LLEN', inbox), 0 }
elseif stored < after then
  return 'Redis lacks records that it once stored'
elseif (stored_token or '0') ~= token(stored) then
  return 'the last record in Redis is not one that the workflow wrote'
end
local done = applied - was_applied
if done > 0 then
  local expected = string.format('%d %s ', applied, applied_token)
  if (redis.call('LINDEX', inbox, done - 1) or ''):sub(1, #expected) ~= expected then
    return 'the workflow applied a command that Redis does not hold'
  end
end

-- A batch moves too few points for Lua's numbers to lose any.
local moved = {}
local function store(_token, request, outcome, frees_id, day_total, all_time_total, points)
  -- A request has no row if a repair could not recover it.
  local row = request ~= '' and redis.call('HGET', requests, request)
  if row then
    row = row:match('^[^\n]*') .. '\n' .. outcome
    if frees_id == '1' then
      redis.call('HDEL', requests, request)
      request = 'refused ' .. request
    end
    redis.call('HSET', requests, request, row)
  end
  if points ~= '' then
    moved[day_total] = (moved[day_total] or 0) + points
    moved[all_time_total] = (moved[all_time_total] or 0) + points
  end
end

for number = stored + 1, last do
  local at = starts[number] + 8
  -- Each write is how many arguments it has, its command, its place in KEYS, and those arguments.
  while at < starts[number + 1] do
    local next_write = at + 3 + ARGV[at]
    redis.call(ARGV[at + 1], KEYS[tonumber(ARGV[at + 2])], unpack(ARGV, at + 3, next_write - 1))
    at = next_write
  end
  store(unpack(ARGV, starts[number] + 1, starts[number] + 7))
end
for total, points in pairs(moved) do
  redis.call('HINCRBY', totals, total, string.format('%d', points))
end
-- Even if no record is new, which mends a view that is damaged.
if last > 0 then
  redis.call('HSET', head, 'view', view, 'record', last, 'record_token', token(last),
    'applied', applied, 'applied_token', applied_token)
end

redis.call('HDEL', head, 'failures', 'frozen', 'rebased')
if done > 0 then
  redis.call('LTRIM', inbox, done, -1)
  redis.call('DECRBY', backlog, done)
end
local waiting = redis.call('LLEN', inbox)
if waiting == 0 then
  redis.call('ZREM', due, member)
  redis.call('ZREM', idle, member)
end
redis.call('PUBLISH', channel, member)
return { waiting, last - stored }
