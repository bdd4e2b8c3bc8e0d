-- Comes before take.lua, renew.lua and queue.lua. Each script is safe to run twice.
--
-- A claim's id is a client's name (19 bytes), a serial (12) and a lease in milliseconds. On a quorum,
-- a claim that has asked before adds a dot and its round. The last key is the token counter, or on a
-- quorum's node its marker. Before it may come the index: a sorted set of the names that have
-- waiters, and of the waiting clients' channels, each scored by the second at which it lapses.

local call, keys, args = redis.call, KEYS, ARGV
local counter = keys[#keys]

-- In microseconds, and as text in whole seconds.
local function clock()
  local time = call('TIME')
  return time[1] * 1000000 + time[2], time[1]
end

-- The counter never runs ahead of the clock, and is moved up to it when it lags by 5 ms. A counter
-- that was lost or restored lags by more than that, so tokens still rise.
local function next_token(now)
  local token = call('INCR', counter)
  if token > now - 5000 then return token end
  call('SET', counter, string.format('%d', now), 'PX', '86400000')
  return now
end

-- Raises the counter of a quorum's node to `floor`, and returns what it was.
local function raise_counter(stored, floor)
  stored = tonumber(stored) or 0
  if floor + 0 > stored then call('HSET', counter, 'token', floor) end
  return stored
end
