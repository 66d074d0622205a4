fn main() -> std::process::ExitCode {
    lockpane::commands::main()
}
