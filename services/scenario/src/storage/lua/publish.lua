#!lua
-- Appends the events whose ids are new to a partition's stream.
-- KEYS: the stream, then for each event its customer's set of ids.
-- ARGV: the channel and the limit on the stream's length, then for each event its id and its JSON.
-- Returns for each: 'new', 'known' or 'full'.
local stream, channel = KEYS[1], ARGV[1]
local room = ARGV[2] - redis.call('XLEN', stream)

local answers = {}
for i = 1, #KEYS - 1 do
  local seen, id, event = KEYS[i + 1], ARGV[2 * i + 1], ARGV[2 * i + 2]
  if redis.call('SISMEMBER', seen, id) == 1 then
    answers[i] = 'known'
  elseif room <= 0 then
    answers[i] = 'full'
  else
    redis.call('SADD', seen, id)
    redis.call('XADD', stream, '*', 'event', event)
    answers[i], room = 'new', room - 1
  end
end
redis.call('PUBLISH', channel, stream)
return answers
