//! `tenon explain`.

use serde_json::json;

use super::{Desk, assert_says, pod, pool, workload};

fn explain(what: &str) -> String {
    Desk::new().exits(0, &format!("explain {what} -f cluster.json"))
}

#[test]
fn a_pod_without_a_node_gets_the_pool_the_numbers_and_the_fix() {
    let parts = ["gets no node (TooLarge)", "Nearest pool:  default", "needs 12 CPUs", "3.9 CPUs", "request less cpu"];
    assert_says(&explain("pod/shop/huge"), &parts);
}

#[test]
fn a_new_node_s_type_is_justified() {
    let text = explain("pod/batch -n shop");
    assert_says(&text, &["new node", "s-4x-amd64-linux", "0 other pods", "77% of 3.9 CPUs"]);
    assert_says(&text, &["allows 1 other type; the next cheapest is m-4x-amd64-linux"]);
    assert_says(&text, &["6 too small for the node's 3 CPUs", "1 sold out, such as c-4x-amd64-linux"]);
}

#[test]
fn a_selector_that_rules_out_cheaper_types_is_named() {
    let (desk, mut picky) = (Desk::new(), pod("picky", "1"));
    picky["spec"]["nodeSelector"] = json!({"karpenter.kwok.sh/instance-cpu": "4"});
    desk.write("app.json", json!([pool(&["2", "4"]), picky]));
    assert_says(&desk.exits(0, "explain pod/picky -f app.json"), &["3 ruled out by karpenter.kwok.sh/instance-cpu"]);
}

#[test]
fn a_waiting_pod_shows_what_the_controller_knows() {
    let text = explain("pod/web-5d9-b");
    assert_says(&text, &["waits for NodeClaim default-x7k2p", "launching", "LaunchFailed: throttled", "1m 30s"]);
    assert_says(&text, &["c-4x-amd64-linux in every zone (tried again in 2m)"]);
    assert_says(&text, &["1m ago, for NodeClaim default-old: no capacity\\u{1b}[2J"]);
    assert!(!explain("pod/web-5d9-b --now 2026-01-31T10:00:00Z").contains("Sold out"));
}

#[test]
fn pods_that_need_no_plan_say_so() {
    assert_says(&explain("pod/web-5d9-a"), &["runs on node system-1", "does not manage"]);
    assert_says(&explain("pod/fresh"), &["tools/fresh", "no scheduler has marked it"]);
}

#[test]
fn pending_pods_are_grouped_by_cause() {
    let groups = ["No node (TooLarge): 1 pod", "Left to the scheduler: 1 pod", "Waiting for 1 NodeClaim", "1 new node"];
    let text = explain("pending");
    assert_says(&text, &groups);
    assert_says(&text, &["4 pods pending", "default-x7k2p, 1m 30s", "Sold out"]);
    assert_says(&explain("pending -n tools"), &["1 pod pending in namespace tools"]);
    assert_eq!(explain("pending -n empty"), "No pod is pending in namespace empty.\n");
}

#[test]
fn a_wrong_name_gets_the_likely_one() {
    let desk = Desk::new();
    desk.write("twins.json", json!(["a", "b"].map(|namespace| workload("Deployment", namespace, "twin", 1))));
    for (what, advice) in [
        ("pod/hueg", "did you mean pod/shop/huge?"),
        ("pod/web", "did you mean pod/shop/web-5d9-b?"),
        ("pod/huge -n tools", "did you mean pod/shop/huge?"),
        ("pod/zzzzzz", "tenon explain pending"),
        ("pod/twin-0", "in each of a, b; choose one with -n"),
        ("pod/shop/huge -n tools", "give only one"),
        ("node/sytsem-1", "did you mean node/system-1?"),
        ("node/default", "did you mean node/default-x7k2p?"),
        ("node/zzzzzz", "the input has default-x7k2p, system-1"),
        ("node/", "node/NAME"),
        ("huge", "write pod/NAME"),
    ] {
        assert_says(&desk.exits(2, &format!("explain {what} -f cluster.json --with twins.json")), &[advice]);
    }
}
