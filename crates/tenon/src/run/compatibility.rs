//! Karpenter's flags that mean nothing to Tenon. They are accepted so that its Deployment's settings carry over.

use clap::{
    ArgAction,
    builder::{BoolishValueParser, TypedValueParser},
};

#[derive(clap::Args)]
pub struct IgnoredArgs {
    #[arg(long, hide = true, allow_negative_numbers = true)]
    memory_limit: Option<String>,
    #[arg(long, hide = true, allow_negative_numbers = true)]
    cpu_requests: Option<String>,
    #[arg(long, hide = true)]
    karpenter_service: Option<String>,
    /// Without effect: Karpenter's logger reports only its own failures there
    #[arg(long, hide = true)]
    log_error_output_paths: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1)]
    enable_profiling: Option<Option<String>>,
    #[arg(long, hide = true, num_args = 0..=1)]
    disable_controller_warmup: Option<Option<String>>,
    /// Only true is accepted: pods with dynamic resource claims get no nodes
    #[arg(long, env, hide = true, value_name = "BOOL", default_value = "true", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, value_parser = BoolishValueParser::new().try_map(only_true))]
    ignore_dra_requests: bool,
}

fn only_true(ignore: bool) -> Result<bool, &'static str> {
    ignore.then_some(true).ok_or(
        "Tenon cannot launch nodes for pods with dynamic resource claims; \
         remove this flag or IGNORE_DRA_REQUESTS if no pod needs that",
    )
}
