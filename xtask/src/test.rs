//! `cargo xtask test`: everything that CI checks.

use std::{panic, thread, time::Instant};

use anyhow::{Result, ensure};

use crate::{cargo, docs, tools, workers};

pub fn run() -> Result<()> {
    cargo::run(&["fmt", "--all", "--check"])?;
    // On a fresh machine, the tools are downloaded while cargo compiles.
    thread::scope(|scope| {
        let installing = scope.spawn(tools::install_with_peer);
        cargo::run(&["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"])?;
        cargo::run(&["test", "--workspace", "--no-run"])?;
        installing.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })?;
    docs::run(&docs::Options { check: true, provider: None })?;

    // Cargo lists the provider's own suites last. They are the longest, so they start first.
    let integration = cargo::integration_tests()?.into_iter().rev().map(|name| format!("--test={name}"));
    let suites = integration.chain(["--lib", "--bin=xtask", "--doc"].map(str::to_owned));
    // A suite's waits and its last test leave cores idle, so a second one runs beside it.
    let failed = workers::share_out(suites, 2, |work| Vec::from_iter(work.filter(|it| !passes(it)))).concat();
    ensure!(failed.is_empty(), "these suites failed: {}", failed.join(" "));
    Ok(())
}

/// Runs one suite, and prints its output in one piece.
fn passes(suite: &str) -> bool {
    let started = Instant::now();
    // Terraform and Kubernetes run for only seconds here, so most of their garbage collection is wasted.
    let result =
        cargo::command(&["test", "--workspace", "--no-fail-fast", suite]).env("GOGC", "800").output();
    let printed = match &result {
        Ok(output) => String::from_utf8_lossy(&[&output.stderr[..], &output.stdout].concat()).into_owned(),
        Err(error) => format!("cannot run cargo: {error}"),
    };
    println!("$ cargo test --workspace {suite} ({} s)\n{printed}", started.elapsed().as_secs());
    result.is_ok_and(|output| output.status.success())
}
