// Calls a method, a trait's method and a generic function, three times each. It prints "27".
struct Queue(u64);

trait Drain {
    fn drain(&self, count: u64) -> u64;
}

impl Queue {
    #[inline(never)]
    fn push(&mut self, count: u64) {
        self.0 += count;
    }
}

impl Drain for Queue {
    #[inline(never)]
    fn drain(&self, count: u64) -> u64 {
        self.0 - count
    }
}

#[inline(never)]
fn twice<T: std::ops::Add<Output = T> + Copy>(value: T) -> T {
    value + value
}

fn main() {
    let mut queue = Queue(0);
    let mut sum = 0;

    for count in 1..4 {
        queue.push(twice(count));
        sum += queue.drain(count);
    }
    println!("{}", sum + 13);
}
