use crate::tenon;

#[test]
fn a_bad_policy_is_bad_input() {
    let output = tenon().arg("plan").env("PREFERENCE_POLICY", "respect").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("use Respect or Ignore"));
}
