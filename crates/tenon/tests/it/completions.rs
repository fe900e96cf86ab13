//! `tenon completions`.

use anyhow::Result;

use crate::tenon;

#[test]
fn every_shell_gets_the_commands_and_the_providers_flags() -> Result<()> {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = String::from_utf8(tenon().args(["completions", shell]).output()?.stdout)?;
        assert!(["propagate", "interruption-queue"].iter().all(|word| script.contains(word)), "{shell}: {script}");
    }
    let unknown = tenon().args(["completions", "csh"]).output()?;
    assert_eq!(unknown.status.code(), Some(2));
    assert!(String::from_utf8(unknown.stderr)?.contains("possible values: bash"));
    Ok(())
}
