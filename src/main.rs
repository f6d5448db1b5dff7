//! The `tagwarden` command.

fn main() -> std::process::ExitCode {
    tagwarden::main()
}
