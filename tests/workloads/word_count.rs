// Sorts and counts words with Rust's library. Argument: ROUNDS.
use std::collections::BTreeMap;

#[inline(never)]
fn add(counts: &mut BTreeMap<String, u64>, list: Vec<String>) {
    for word in list {
        *counts.entry(word).or_insert(0) += 1;
    }
}

fn main() {
    let rounds: u64 = std::env::args().nth(1).and_then(|word| word.parse().ok()).unwrap_or(1);
    let mut counts = BTreeMap::new();
    for round in 0..rounds {
        let mut list: Vec<String> =
            (0..2000).map(|i| format!("a rather long word {}", (i * 7919 + round) % 5003)).collect();
        list.sort();
        add(&mut counts, list);
    }
    assert!(!counts.is_empty());
}
