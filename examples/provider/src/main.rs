fn main() -> std::process::ExitCode {
    tenon::main_with(vec![Box::new(tenon_acme::Acme)])
}
