//! Benchmarks decoding a call's arguments from bytes to a typed request, and computing its fingerprint.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use redeal::arena::Tool;
use serde_json::{Value, json};

fn build_submit_arguments(action: Value) -> Value {
    let session = "ses_000102030405060708090a0b0c0d0e0f";
    json!({"session_id": session, "expected_version": 7, "action": action, "idempotency_key": "key-7"})
}

fn bench_decoding(criterion: &mut Criterion) {
    let build_straight_up_bet = |number| json!({"numbers": [number], "amount": 1});
    let cases = [
        ("hit", build_submit_arguments(json!({"type": "hit"})), true),
        (
            "spin_on_20_numbers",
            build_submit_arguments(
                json!({"type": "spin", "bets": Vec::from_iter((1..=20).map(build_straight_up_bet))}),
            ),
            true,
        ),
        ("refused", build_submit_arguments(json!({"type": "bet", "amount": "10"})), false),
    ];
    let mut group = criterion.benchmark_group("decode");
    for (name, arguments, is_valid) in cases {
        let bytes = arguments.to_string();
        let decode = || {
            let arguments = serde_json::from_str(black_box(&bytes)).expect("the arguments are a JSON object");
            redeal::mcp::decode_request(Tool::SubmitAction, arguments).map(|request| request.compute_fingerprint())
        };
        assert_eq!(decode().is_ok(), is_valid, "{name}");
        group.bench_function(name, |bencher| bencher.iter(decode));
    }
    group.finish();
}

criterion_group!(benches, bench_decoding);
criterion_main!(benches);
