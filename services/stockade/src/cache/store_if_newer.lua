-- Stores each ARGV[2i - 1] under KEYS[i] for ARGV[2i] milliseconds, unless what is there is newer.
-- A value starts with its version and read time, 16 hexadecimal digits each, and is compared as text.
-- Each key's reply is 0 (stored), 1 (a repeat of its version), 2 (an older version), or an error.
local replies = {}
for i, key in ipairs(KEYS) do
  local value = ARGV[2 * i - 1]
  local held = redis.pcall('GETRANGE', key, 0, 31)
  if type(held) == 'table' then
    replies[i] = held.err
  else
    local offered = string.sub(value, 1, 32)
    local is_entry = #held == 32 and not string.find(held, '%X')
    if is_entry and string.sub(held, 1, 16) == string.sub(offered, 1, 16) then
      replies[i] = 1
    elseif is_entry and held > offered then
      replies[i] = 2
    else
      replies[i] = 0
    end
    if not is_entry or held < offered then
      redis.call('SET', key, value, 'PX', ARGV[2 * i])
    end
  end
end
return replies
