# ruby --disable-gems calls.rb
# Expected: Shop#checkout calls Shop#slow 3 times, for 20 ms each, and Object#twice 100 times.
TracePoint.new {}.enable # Ruby fires its method probes only then

def twice(n) = 2 * n

class Shop
  def slow = sleep(0.02)

  def checkout
    3.times { slow }
    100.times { |n| twice(n) }
  end
end

Shop.new.checkout
