#!lua flags=allow-oom
-- Appends the job ARGV[1] to the stream KEYS[1]. The outbox must drain on a full Redis too.
redis.call('XADD', KEYS[1], '*', 'job', ARGV[1])
