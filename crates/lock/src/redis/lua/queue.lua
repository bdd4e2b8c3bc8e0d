-- Takes and releases n locks in any state, in order. A queue is a sorted set of ids, scored by the
-- microsecond of arrival.
-- KEYS: n names, their n queues, the index, the counter.
-- ARGV: n ids; a letter for each (release, try, join, or look for a claim that has to sit out); the
--       mode; on a quorum's node its run id, the longest lease, a floor, and '1' if the client has
--       the restart guard on.
-- Reply: text, with a letter and a number for each claim:
--   D done, N not held, S sitting out (milliseconds left), L free at a look, G granted (the token),
--   B busy and F busy without a wake-up to come (milliseconds left). g, b and f: the claim was
--   known already. After b may come a colon and the holder's serial, if that is of the same client.

local n = #keys / 2 - 1
local index, actions, mode = keys[2 * n + 1], args[n + 1], args[n + 2]
local now, second = clock()

-- Gives a free lock to the first waiter that is alive, and returns that waiter's id. If that is
-- `asker`, the caller sets the key.
local function hand_over(key, queue, asker)
  while true do
    local first = call('ZPOPMIN', queue)
    local id = first[1]
    if not id or id == asker then return id end
    local channel = 'rushgate-lock:' .. string.sub(id, 1, 19)
    local lease, message = string.sub(id, 32), string.sub(id, 20, 31)
    -- One that has only just joined gets the lock outright. Any other may have frozen since, so it
    -- gets a second in which to claim it.
    local fresh = now - first[2] < math.min(lease * 100, 250000)
    if fresh and mode == 'alone' then
      message = string.format('%s%d', message, next_token(now))
    elseif lease + 0 > 1000 then
      lease = '1000'
    end
    local alive = fresh or (call('ZSCORE', index, channel) or 0) + 0 > second + 0
    if alive and call('PUBLISH', channel, message) > 0 then
      call('SET', key, id, 'PX', lease)
      return id
    end
  end
end

local ready_at, last_token = 0, nil
if mode == 'quorum' then
  local longest, used
  longest, ready_at, last_token, used = read_marker(args[n + 3], args[n + 4], now)
  if not ready_at then return redis.error_reply('LONGESTLEASE ' .. longest) end
  if now < ready_at and args[n + 6] ~= '1' and string.find(actions, '[tj]') then
    if not used then
      last_token = string.format('%d', math.max(tonumber(last_token) or 0, now))
      call('HSET', counter, 'used', string.format('%d', ready_at), 'token', last_token)
    end
    ready_at = 0
  end
  last_token = raise_counter(last_token, args[n + 5])
end

-- Splits a lock's value into a claim's id, its round, and '!' if the lock is broken.
local function parse(value)
  if type(value) ~= 'string' then return value end
  local id, round, broken = string.match(value, '^(rg:%x+)%.?(%d*)(!?)$')
  return id or value, tonumber(round) or 0, broken
end

local reply = {}
for i = 1, n do
  local key, queue, action = keys[i], keys[n + i], string.sub(actions, i, i)
  local id, round = args[i], 0
  if mode == 'quorum' then id, round = parse(id) end
  -- A key of another type gives an error here, and counts as a foreign holder.
  local value = redis.pcall('GET', key)
  local holder, held_round, broken = id, round, ''
  if value ~= args[i] then holder, held_round, broken = parse(value) end
  if action == 'r' then
    -- The release of a round that failed can arrive after a later round has won.
    local held = holder == id and held_round <= round
    if not held then call('ZREM', queue, id) end
    local is_free = held or not holder and now >= ready_at
    if is_free and not hand_over(key, queue) and held then call('DEL', key) end
    reply[i] = held and broken == '' and 'D0' or 'N0'
  elseif now < ready_at then
    reply[i] = string.format('S%d', (ready_at - now) / 1000 + 1)
  elseif action == 'l' then
    reply[i] = holder and holder ~= id and string.format('f%d', call('PTTL', key)) or 'L0'
  else
    holder = holder or hand_over(key, queue, id)
    if not holder or holder == id and broken ~= '!' then
      call('SET', key, (held_round or 0) > round and value or args[i], 'PX', string.sub(id, 32))
      reply[i] = string.format(holder and 'g%d' or 'G%d', last_token or next_token(now))
    else
      local letter = type(holder) == 'string' and string.sub(holder, 1, 3) == 'rg:' and 'B' or 'F'
      if action == 'j' then
        if call('ZADD', queue, 'NX', string.format('%d', now + i), id) == 0 then
          letter = string.lower(letter)
        end
        call('PEXPIRE', queue, '3000')
        local lapse, channel = string.format('%d', second + 3), 'rushgate-lock:' .. string.sub(id, 1, 19)
        if call('ZADD', index, 'CH', lapse, key, lapse, channel) > 0 then
          call('ZREMRANGEBYSCORE', index, '0', second)
          call('PEXPIRE', index, '3000')
        end
      end
      reply[i] = string.format('%s%d', letter, call('PTTL', key))
      if letter == 'b' and holder ~= id and string.sub(holder, 1, 19) == string.sub(id, 1, 19) then
        reply[i] = reply[i] .. ':' .. string.sub(holder, 20, 31)
      end
    end
  end
end
return n == 1 and reply[1] or table.concat(reply, ' ')
