//! The plugin process and the provider block.

mod block;
mod functions;
mod handshake;
mod install;
mod manual;
mod typos;

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-eks");
