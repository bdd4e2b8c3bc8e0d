-- Takes n distinct names that are free and have no waiters, and leaves the rest to queue.lua.
-- KEYS: the names, the index, the counter.
-- ARGV: n ids; their lease; on a quorum's node, what its marker says once it is ready, and a floor.
-- Reply: the token, or a list of the token and the positions that were left.

local n = #keys - 2
local lease, ready = args[n + 1], args[n + 2]
local marker = ready and call('HMGET', counter, 'ready', 'token')
local now = (not ready or n > 4) and clock()
local left

-- A client without INFO knows only the end of what the marker says.
if marker and string.sub(marker[1] or '', -#ready) ~= ready then
  left = { 0 }
  for i = 1, n do left[i + 1] = i end
  return left
end

local awaited = call('EXISTS', keys[n + 1]) > 0 and call('ZMSCORE', keys[n + 1], unpack(keys, 1, n))
-- From a handful on, one MSETNX and an expiry each cost less than a SET each.
local at_once = n > 4
if at_once then
  local entries = {}
  for i = 1, n do
    entries[2 * i - 1], entries[2 * i] = keys[i], args[i]
    if awaited and awaited[i] then at_once = false end
  end
  at_once = at_once and call('MSETNX', unpack(entries)) == 1
end
if at_once then
  local ends = string.format('%d', now / 1000 + lease)
  for i = 1, n do call('PEXPIREAT', keys[i], ends) end
else
  for i = 1, n do
    if awaited and awaited[i] or not call('SET', keys[i], args[i], 'NX', 'PX', lease) then
      left = left or { 0 }
      left[#left + 1] = i
    end
  end
end

local token = marker and raise_counter(marker[2], args[n + 3]) or next_token(now)
if not left then return token end
left[1] = token
return left
