-- Adds an amount to all counters or to none. ARGV: the amount, a counter's lifetime, the limits.
-- Returns nothing, or which counter is short, what it has left and the seconds until it refills.
local amount, day = tonumber(ARGV[1]), tonumber(ARGV[2])
for index, counter in ipairs(KEYS) do
  local left = math.max(ARGV[index + 2] - (redis.call('GET', counter) or 0), 0)
  if amount > left then
    local seconds = redis.call('TTL', counter)
    return { index - 1, left, seconds >= 0 and seconds or day }
  end
end
for _, counter in ipairs(KEYS) do
  redis.call('SET', counter, 0, 'EX', day, 'NX')
  redis.call('INCRBY', counter, ARGV[1])
end
return false
