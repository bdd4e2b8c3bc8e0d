
-- Reads the marker of a quorum's node. A node that has restarted, been wiped or taken another's
-- place has a marker that is not its own, and starts to sit out. Returns nothing but the node's
-- longest lease if that is not the client's. Otherwise also returns when the node is ready, its
-- token counter, and whether it has granted anything while sitting out.
local function read_marker(run_id, longest, now)
  local marker = call('HMGET', counter, 'run_id', 'longest_lease', 'ready_at', 'ready', 'token', 'used')
  if marker[2] and marker[2] ~= longest then return marker[2] end
  local ready_at, token = tonumber(marker[3]), marker[5]
  -- A client without INFO has no run id. It takes the mark away itself when the node restarts.
  if run_id == '' then run_id = marker[1] or '' end
  if marker[1] ~= run_id then
    ready_at = now + longest * 1000
    call('HSET', counter, 'run_id', run_id, 'longest_lease', longest, 'ready', '',
      'ready_at', string.format('%d', ready_at))
  elseif now >= ready_at and marker[4] ~= run_id .. longest then
    token = string.format('%d', math.max(tonumber(token) or 0, ready_at))
    call('HSET', counter, 'ready', run_id .. longest, 'token', token)
  end
  return longest, ready_at, token, tonumber(marker[6]) == ready_at
end
