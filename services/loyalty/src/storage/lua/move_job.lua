#!lua flags=allow-oom
-- Moves a job to the end of a stream, unless another replica has moved it already.
-- KEYS: the source stream, the destination stream. ARGV: the job's stream id, the job.
if redis.call('XDEL', KEYS[1], ARGV[1]) == 1 then
  redis.call('XADD', KEYS[2], '*', 'job', ARGV[2])
end
