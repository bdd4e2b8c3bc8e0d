-- Marks a node of a new quorum that has already sat out part or all of the longest lease.
-- KEYS: the marker. ARGV: the run id, the longest lease, and the microseconds left to sit out.

local marker = redis.call('HMGET', KEYS[1], 'run_id', 'longest_lease')
if marker[1] == ARGV[1] or marker[2] and marker[2] ~= ARGV[2] then return 0 end
local time = redis.call('TIME')
return redis.call('HSET', KEYS[1], 'run_id', ARGV[1], 'longest_lease', ARGV[2], 'ready', '',
  'ready_at', string.format('%d', time[1] * 1000000 + time[2] + ARGV[3]))
