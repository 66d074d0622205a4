fn main() -> std::process::ExitCode {
    lockpane::cli::main()
}
