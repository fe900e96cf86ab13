use super::{assert_says, exits};
use crate::tenon;

#[test]
fn help_lists_each_providers_flags_without_the_values_of_variables() {
    for command in ["run", "plan", "explain", "catalog", "lab"] {
        let output = tenon().env("CLUSTER_API_TOKEN", "hunter2").args([command, "--help"]).output().unwrap();
        let help = String::from_utf8(output.stdout).unwrap();
        assert_says(&help, &["Provider kwok:", "Provider aws:", "Provider azure:", "[env: CLUSTER_API_TOKEN]"]);
        assert_eq!(help.matches("  --cluster-name ").count(), 1);
        assert!(!help.contains("hunter2"));
    }
}

#[test]
fn another_providers_flag_and_variable_are_ignored() {
    let folder = tempfile::tempdir().unwrap();
    let (_, notes) = exits(0, folder.path(), "catalog --provider kwok --cluster-name shop");
    assert_says(&notes, &["--cluster-name is a flag of aws and azure, so kwok ignores it"]);
    let with_variable = |provider| {
        let args = ["catalog", "--built-in", "--provider", provider];
        tenon().env("INSTANCE_TYPES_FILE_PATH", folder.path().join("none")).args(args).output().unwrap().status.code()
    };
    assert_eq!(["aws", "kwok"].map(with_variable), [Some(0), Some(2)]);
}
