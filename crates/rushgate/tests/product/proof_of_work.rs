//! The proof of work that a place or an entry may need.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::queues::*;
use crate::support::*;

const CHALLENGE: &str = "/v1/sales/s/challenge";

fn guarded(stock: u32) -> Value {
    json!({"stock": stock, "waiting_list": true, "gate": {"proof_of_work": true}})
}

fn solve(challenge: &Value) -> Value {
    let challenge: altcha::Challenge = serde_json::from_value(challenge.clone()).unwrap();
    let options = altcha::SolveChallengeOptions {
        counter_start: 2500,
        timeout_ms: 0,
        ..altcha::SolveChallengeOptions::new(&challenge)
    };
    json!(altcha::solve_challenge(options).unwrap().unwrap())
}

fn proof(challenge: &Value, solution: &Value) -> Value {
    let payload = json!({"challenge": challenge, "solution": solution});
    json!({"altcha": BASE64_STANDARD.encode(payload.to_string())})
}

#[test]
fn a_place_takes_a_proof_of_work_that_is_good_for_one_buyer_and_one_sale() {
    let shop = selling_to_fast_buyers(sqlite(), guarded(1));
    shop.admin().put("/v1/sales/other", guarded(1)).expect(201);
    let [ann, bob] = ["ann", "bob"].map(|buyer| shop.on(1).buyer(buyer));
    ann.post(QUEUE, json!({}))
        .refused("proof_required", "challenge");
    let challenge = shop
        .on(0)
        .buyer("ann")
        .post(CHALLENGE, json!({}))
        .expect(200);
    let solution = solve(&challenge);
    let wrong = json!({"counter": solution["counter"], "derivedKey": "00".repeat(32)});
    ann.post(QUEUE, proof(&challenge, &wrong))
        .refused("proof_required", "does not solve");
    let solved = proof(&challenge, &solution);
    bob.post(QUEUE, solved.clone())
        .refused("proof_required", "this buyer");
    ann.post("/v1/sales/other/queue", solved.clone())
        .refused("proof_required", "");
    // Using it again gives the same place, and asking for that place takes no proof.
    for body in [solved.clone(), solved, json!({})] {
        assert_eq!(ann.post(QUEUE, body).expect(200)["position"], 1);
    }

    // A pass stands in for the proof that an entry needs.
    let with_her_pass = admit(&shop.on(1), "ann");
    place(&shop.on(1).shop(), json!({"buyer": "holder"})).created();
    enter(&ann, json!({})).refused("proof_required", "");
    wait_in_list(&with_her_pass, json!({}));
}

#[test]
fn an_entry_takes_a_proof_of_work_unless_it_comes_with_a_key() {
    let shop = selling_alone(guarded(0));
    let api = shop.on(0);
    let [ann, bob] = ["ann", "bob"].map(|buyer| api.buyer(buyer));
    enter(&ann, json!({})).refused("proof_required", "");
    enter(&ann.header("rushgate-pass", "none"), json!({})).refused("proof_required", "");
    let challenge = ann.get(CHALLENGE).expect(200);
    let solved = proof(&challenge, &solve(&challenge));
    enter(&bob, solved.clone()).refused("proof_required", "this buyer");
    let entry = wait_in_list(&ann, solved.clone());
    assert_eq!(enter(&ann, solved).expect(200), entry);
    wait_in_list(&api.shop(), json!({"buyer": "bob"}));
}

#[test]
fn a_challenge_can_be_fetched_with_get_for_a_known_buyer_and_lasts_ten_minutes() {
    let shop = selling_alone(guarded(1));
    let api = shop.on(0);
    let mut train = crate::trains::train();
    train["gate"] = json!({"proof_of_work": true});
    shop.admin().put("/v1/trains/G1", train).expect(201);
    for path in [CHALLENGE, "/v1/trains/G1/runs/2040-02-01/challenge"] {
        api.get(path).refused("unauthorized", "");
        api.shop().get(path).refused("invalid", "buyer");
        let earliest = jiff::Timestamp::now().as_second() + 598;
        let answers = [
            api.buyer("ann").get(path),
            api.shop().get(&format!("{path}?buyer=ann")),
        ];
        let latest = jiff::Timestamp::now().as_second() + 602;
        for answer in answers {
            let millis = answer.expect(200)["parameters"]["data"]["until"]
                .as_i64()
                .unwrap();
            assert!((earliest..=latest).contains(&(millis / 1000)));
        }
    }
}
