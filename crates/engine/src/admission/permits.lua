-- Judges requests for permits, in order.
--
-- KEYS: the current, previous and next generation; this second's rates; the times up to which each
--       inventory's cooldowns are cancelled; one key for each cooldown, which holds when it began.
-- ARGV: the rate limit; the least capacity of any request, or 0 if one has a charge or a cooldown;
--       28 bytes of rules for each request; the time; then each request's pool and holder.
-- Returns pairs: the index of a refused request, and -1 (too often), -2 (already has a permit),
-- -3 (no permit left) or the milliseconds left of its cooldown.

local count = (#ARGV - 4) / 2
local holders = {}
for i = 1, count do
  holders[i] = ARGV[4 + 2 * i]
end

-- Each generation has one member that is not a permit. It is long enough to make Redis keep the set as
-- a skip list: the compact form of a small set is searched from its start for every member.
local held, generations, out = {}, {}, 0
for k = 1, 3 do
  local size = redis.call('ZCARD', KEYS[k])
  if size > 1 then
    out = out + size - 1
    generations[#generations + 1] = KEYS[k]
    local pools = redis.call('ZMSCORE', KEYS[k], unpack(holders))
    for i = 1, count do
      if pools[i] then
        held[holders[i]] = true
      end
    end
  elseif size == 0 and k == 1 then
    redis.call('ZADD', KEYS[1], -1, string.rep('.', 200))
    redis.call('PEXPIRE', KEYS[1], 6000)
  end
end

local limit, rules = tonumber(ARGV[1]), ARGV[3]
local plentiful = tonumber(ARGV[2]) >= out + count
local stored, added, next_cooldown = {}, {}, 6

local function take_from_pool(pool, holder, capacity)
  if held[holder] then
    return -2
  end
  if capacity < out + count then
    if not stored[pool] then
      stored[pool] = 0
      for _, key in ipairs(generations) do
        stored[pool] = stored[pool] + redis.call('ZCOUNT', key, pool, pool)
      end
    end
    if stored[pool] + (added[pool] or 0) >= capacity then
      return -3
    end
  end
  added[pool] = (added[pool] or 0) + 1
end

local function judge(i, pool, holder)
  local capacity, cooldown, charge, buyer, inventory = struct.unpack('>I4HHc12c8', rules, 28 * i - 27)
  local cooling = KEYS[next_cooldown]
  if cooldown > 0 then
    next_cooldown = next_cooldown + 1
  end
  if charge > 0 then
    local asked = redis.call('HINCRBY', KEYS[4], buyer, charge)
    if asked == charge then
      redis.call('PEXPIRE', KEYS[4], 2000)
    end
    if asked > limit then
      return -1
    end
  end
  if cooldown > 0 then
    local began = redis.call('GET', cooling)
    if began and (tonumber(began) or 1) > (tonumber(redis.call('HGET', KEYS[5], inventory)) or 0) then
      return math.max(redis.call('PTTL', cooling), 1)
    end
    redis.call('SET', cooling, ARGV[4], 'EX', cooldown)
  end
  return take_from_pool(pool, holder, capacity)
end

local refused, granted, length = {}, {}, 0
for i = 1, count do
  local pool, holder = ARGV[3 + 2 * i], holders[i]
  local reason
  if not plentiful then
    reason = judge(i, pool, holder)
  elseif held[holder] then
    reason = -2
  end
  if reason then
    refused[#refused + 1] = i - 1
    refused[#refused + 1] = reason
  else
    held[holder] = true
    granted[length + 1], granted[length + 2], length = pool, holder, length + 2
  end
end
if length > 0 then
  redis.call('ZADD', KEYS[1], unpack(granted))
end
return refused
