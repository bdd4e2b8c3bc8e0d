-- Finds a buyer's place in a waiting room, and gives them one if they have none and may join.
--
-- KEYS: the places, as a sorted set of buyers by lot; the frontier.
-- ARGV: the buyer; and to join: their lot, 1 if they are late, how many milliseconds to keep the room,
--       and the most places.
-- Returns the rank from 0 (or -1), the number of places and the frontier.

local size = redis.call('ZCARD', KEYS[1])
local rank = redis.call('ZRANK', KEYS[1], ARGV[1])
if not rank and ARGV[2] and size < tonumber(ARGV[5]) then
  if size == 0 then
    -- The frontier of a room that Redis has evicted would admit a whole new queue at once.
    redis.call('DEL', KEYS[2])
  end
  redis.call('ZADD', KEYS[1], string.format('%.0f', ARGV[2] + ARGV[3] * size), ARGV[1])
  redis.call('PEXPIRE', KEYS[1], ARGV[4])
  redis.call('PEXPIRE', KEYS[2], ARGV[4])
  rank, size = redis.call('ZRANK', KEYS[1], ARGV[1]), size + 1
end
return { rank or -1, size, redis.call('GET', KEYS[2]) or '' }
