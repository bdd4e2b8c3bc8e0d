-- Renews n leases. If the server may have lost its locks and has granted none since, a lock that is
-- missing is taken back.
-- KEYS: the names, the counter.
-- ARGV: n ids; n lengths in milliseconds; n limits; on a quorum's node its run id, the longest lease
--       and a floor. A limit is the highest that the counter can be if nothing has been granted
--       since the loss, or 0 if nothing was lost. A quorum's node goes by its marker instead.
-- Reply: 0, or a list of 0 and the positions of the claims that do not hold their lock.

local n = #keys - 1
local run_id, longest, floor = args[3 * n + 1], args[3 * n + 2], args[3 * n + 3]

local function may_take_back(limit)
  if not run_id then return limit > 0 and (call('GET', counter) or 0) + 0 <= limit end
  local now = clock()
  local _, ready_at, _, used = read_marker(run_id, longest, now)
  return ready_at and now < ready_at and not used
end

local holders = call('MGET', unpack(keys, 1, n))
local lost
for i = 1, n do
  local key, id, length = keys[i], args[i], args[n + i]
  local held
  if holders[i] == id then
    held = call('PEXPIRE', key, length) == 1
  elseif not holders[i] and may_take_back(args[2 * n + i] + 0) then
    -- A full server refuses this, which must not fail the other renewals. A claim can be here twice.
    redis.pcall('SET', key, id, 'NX', 'PX', length)
    held = redis.pcall('GET', key) == id
  end
  if not held then
    lost = lost or { 0 }
    lost[#lost + 1] = i
  end
end
if floor then raise_counter(call('HGET', counter, 'token'), floor) end
return lost or 0
