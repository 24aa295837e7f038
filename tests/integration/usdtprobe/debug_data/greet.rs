// Rust's strings and structs, as parameters.
pub struct Guest {
    pub age: u8,
    pub name: &'static str,
}

#[inline(never)]
pub fn greet(times: u32, greeting: &str, guest: &Guest) -> usize {
    times as usize + greeting.len() + guest.name.len() + guest.age as usize
}

fn main() {
    greet(2, &"hello there"[..5], &Guest { age: 30, name: "bob" });
}
