require "redis"

def check(expected, actual)
  raise "expected #{expected.inspect}, got #{actual.inspect}" unless expected == actual
end

client = Redis.new
other = Redis.new

bytes = "\x00\xff\r\n".b
client.set("bytes", bytes, ex: 60)
check bytes, client.get("bytes").b
client.hset("user", "name", "Zo\u00eb", "visits", 1)
check "Zo\u00eb".b, client.hgetall("user")["name"].b
client.zadd("scores", [[1.5, "a"], [Float::INFINITY, "b"]])
check [["a", 1.5], ["b", Float::INFINITY]], client.zrange("scores", 0, -1, with_scores: true)

check [1, 2], client.multi { |queued| 2.times { queued.incr("count") } }
client.watch("count")
other.incr("count")
check nil, client.multi { |queued| queued.incr("count") }
check 6, client.eval("return redis.call('GET', KEYS[1]) * 2", keys: ["count"])

client.pipelined { |batch| 500.times { |n| batch.set("item:#{n}", n) } }
check 500, client.scan_each(match: "item:*").to_a.uniq.size

client.xgroup(:create, "orders", "packers", "$", mkstream: true)
id = client.xadd("orders", { sku: "kettle" })
check({ "orders" => [[id, { "sku" => "kettle" }]] }, client.xreadgroup("packers", "ann", "orders", ">"))
check 1, client.xack("orders", "packers", id)

popper = Thread.new { other.blpop("queue", timeout: 30) }
client.rpush("queue", "job")
check ["queue", "job"], popper.value

heard = nil
other.subscribe("news") do |on|
  on.subscribe { client.publish("news", "hello") }
  on.message do |_, message|
    heard = message
    other.unsubscribe
  end
end
check "hello", heard
puts "done"
