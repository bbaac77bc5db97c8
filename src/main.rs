fn main() -> std::process::ExitCode {
    csmv::main()
}
