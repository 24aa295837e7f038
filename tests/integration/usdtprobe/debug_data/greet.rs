// Rust's strings and structs, as parameters.
pub struct Guest {
    pub age: u8,
    pub name: &'static str,
}

#[inline(never)]
pub fn greet(times: u32, greeting: &str, guest: &Guest) -> usize {
    times as usize + greeting.len() + guest.name.len() + guest.age as usize
}

// Whether such a result is passed by an address, which comes first, depends on rustc's version.
#[inline(never)]
pub fn seat(wish: Option<u32>, note: &str, guests: u64) -> [u64; 2] {
    println!("{:?} {} {}", wish, note, guests);
    [guests; 2]
}

#[inline(never)]
pub fn bill(cents: i32, payer: &str) -> Option<u64> {
    println!("{} {}", cents, payer);
    std::env::args().next().map(|name| name.len() as u64)
}

fn main() {
    let count = std::env::args().count();
    let (wish, note) = (Some(count as u32), &"window"[count..]);
    println!("{:?}", seat(wish, note, count as u64 + 3));
    println!("{:?}", bill(count as i32 - 10, &"ann"[count..]));
    greet(2, &"hello there"[..5], &Guest { age: 30, name: "bob" });
}
