-- One step on precomputed pools, named by ARGV[1].
-- A pool is a hash of its sealed header, its next and last slots, and its sealed records by chunk.
-- The index lists each finished pool as "KEY BYTES", by the time at which it expires.
local history, index, pool, step = KEYS[1], KEYS[2], KEYS[3], ARGV[1]
local now = tonumber(redis.call('TIME')[1])

-- A restart changes the run id and a failover the replication id. Either may have lost a spend.
local current = redis.call('INFO', 'server'):match('run_id:(%x+)')
  .. redis.call('INFO', 'replication'):match('master_replid:(%x+)')
if redis.call('GET', history) ~= current then
  for _, member in ipairs(redis.call('ZRANGE', index, 0, -1)) do
    redis.call('UNLINK', member:match('^%S+'))
  end
  redis.call('DEL', index)
  redis.call('SET', history, current)
end

local function remove()
  redis.call('ZREM', index, redis.call('HGET', pool, 'member') or '')
  redis.call('UNLINK', pool)
  return false
end

if step == 'list' then
  redis.call('ZREMRANGEBYSCORE', index, 0, now)
  return redis.call('ZRANGE', index, 0, -1)
elseif step == 'append' then -- seconds to keep it, the chunk's number, the chunk
  redis.call('HSET', pool, ARGV[3], ARGV[4])
  redis.call('EXPIRE', pool, ARGV[2])
elseif step == 'finish' then -- seconds to keep it, the header, the slots, the bytes
  local member = pool .. ' ' .. ARGV[5]
  redis.call('HSET', pool, 'header', ARGV[3], 'next', 0, 'end', ARGV[4], 'member', member, 'history', current)
  redis.call('EXPIRE', pool, ARGV[2])
  redis.call('ZADD', index, now + ARGV[2], member)
elseif step == 'spend' then -- the first slot, the end
  local header, next, last, made = unpack(redis.call('HMGET', pool, 'header', 'next', 'end', 'history'))
  local stop = tonumber(ARGV[3])
  if made ~= current or next ~= ARGV[2] or stop < tonumber(next) or stop > tonumber(last) then
    return remove()
  end
  redis.call('HSET', pool, 'next', ARGV[3])
  return { header, ARGV[3] == last and 1 or 0 }
else
  remove()
end
return false
