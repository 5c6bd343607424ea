#!lua flags=allow-oom
-- Compares the replicas' acknowledged offsets with a target offset. If too few have reached it, writes
-- a marker, because a following WAIT covers only the stream up to its own connection's last write.
-- KEYS: a hash whose field N is when N replicas were last responsive, in milliseconds, and whose
--   field `replication_id` names the primary that they belonged to.
-- ARGV: `redis.replica_timeout` in milliseconds, and the target offset, or -1 for the current one.
-- Returns: the replication id, the target offset, and how many replicas are connected, are required,
--   and have reached the target.
local key, timeout_ms, target = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])

-- A replica acknowledges every second.
local MAX_LAG_SECONDS = 2
local RECORD_INTERVAL_MS = timeout_ms / 20
-- WAIT appends `REPLCONF GETACK *` to the stream, and the offset that a replica answers with excludes
-- it. Counting those bytes as unreplicated data would make every call write another marker.
local GETACK_BYTES = 37

local info = redis.call('INFO', 'replication')
if not info:find('role:master', 1, true) then
  return redis.error_reply('READONLY The server is a replica.')
end
local replication_id = info:match('master_replid:(%x+)') or ''
local offset = tonumber(info:match('master_repl_offset:(%d+)') or 0)
if target < 0 then
  target = offset
end

local responsive, acknowledged = 0, 0
for replica_offset, lag in info:gmatch('state=online,offset=(%d+),lag=(%d+)') do
  replica_offset = tonumber(replica_offset)
  -- A replica that is still loading its first snapshot reports offset 0.
  if tonumber(lag) <= MAX_LAG_SECONDS and (replica_offset > 0 or offset == 0) then
    responsive = responsive + 1
  end
  if replica_offset >= target or replica_offset + GETACK_BYTES == target then
    acknowledged = acknowledged + 1
  end
end

-- A promoted replica does not inherit its predecessor's replicas. A restarted primary keeps its own.
local recorded_id = redis.call('HGET', key, 'replication_id')
local is_promoted = info:find('master_replid2:0*[1-9a-f]')
if recorded_id and recorded_id ~= replication_id and is_promoted then
  redis.call('DEL', key)
end

local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
local function get_age_ms(count)
  return now_ms - (redis.call('HGET', key, count) or -math.huge)
end
for count = 1, responsive do
  if recorded_id ~= replication_id or get_age_ms(count) > RECORD_INTERVAL_MS then
    redis.call('HSET', key, count, now_ms, 'replication_id', replication_id)
  end
end
local required = responsive
while get_age_ms(required + 1) < timeout_ms do
  required = required + 1
end

if acknowledged < required then
  -- Not written to the primary's AOF, which saves an fsync.
  redis.set_repl(redis.REPL_REPLICA)
  redis.call('HSET', key, 'marker', now_ms)
end
return { replication_id, target, tonumber(info:match('connected_slaves:(%d+)') or 0), required, acknowledged }
