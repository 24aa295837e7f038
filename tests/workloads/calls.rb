# ruby --disable-gems calls.rb [wait]
# Expected: Shop#checkout calls Shop#slow 3 times, for 20 ms each, and Object#twice 100 times.
# One ArgumentError is raised, and GC.start runs twice.
# With "wait": prints READY, waits for a line before the work and another after it.
TracePoint.new {}.enable # Ruby fires its method probes only then

def twice(n) = 2 * n

class Shop
  def slow = sleep(0.02)

  def checkout
    3.times { slow }
    100.times { |n| twice(n) }
  end
end

$stdout.sync = true
waits = ARGV.any?
puts 'READY' if waits
$stdin.gets if waits
Shop.new.checkout
begin; raise ArgumentError; rescue ArgumentError; end
2.times { GC.start }
puts 'DONE'
$stdin.gets if waits
