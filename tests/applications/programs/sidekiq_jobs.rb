# Run by Ruby, this queues jobs and starts a Sidekiq process, which loads it again for the classes.
require "sidekiq"
require "sidekiq/api"

Sidekiq.options[:poll_interval_average] = 0.1

class Report
  include Sidekiq::Worker

  def perform(text)
    Sidekiq.redis { |redis| redis.rpush("reports", text) }
  end
end

class FailOnce
  include Sidekiq::Worker
  sidekiq_retry_in { 1 }

  def perform
    raise "the first try" if Sidekiq.redis { |redis| redis.incr("tries") } == 1

    Report.perform_async("retried")
  end
end

def wait_until(what)
  deadline = Time.now + 60
  until yield
    raise "timed out waiting for #{what}" if Time.now > deadline

    sleep 0.05
  end
end

unless Sidekiq.server?
  Report.perform_async("at once")
  Report.perform_in(0.2, "scheduled")
  FailOnce.perform_async
  raise "the jobs are not queued" unless Sidekiq::Queue.new.size == 2

  worker = spawn("sidekiq", "--require", File.expand_path(__FILE__), "--concurrency", "2", out: :err)
  begin
    wait_until("the heartbeat") { Sidekiq::ProcessSet.new.size == 1 }
    wait_until("the failure") { Sidekiq::RetrySet.new.size == 1 || Redis.new.get("tries") == "2" }
    # Sidekiq adds a random delay of seconds to each retry.
    Sidekiq::RetrySet.new.retry_all
    wait_until("the jobs") { Sidekiq.redis { |redis| redis.llen("reports") } == 3 }
  ensure
    Process.kill("TERM", worker)
    Process.wait(worker)
  end
  reports = Sidekiq.redis { |redis| redis.lrange("reports", 0, -1) }.sort
  raise "wrong reports: #{reports}" unless reports == ["at once", "retried", "scheduled"]

  puts "done"
end
