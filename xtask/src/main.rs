//! The project's tasks, run as `cargo xtask TASK`.

mod bench;
mod cargo;
mod catalog;
mod chart_diff;
mod demo;
mod dist;
mod docs;
mod faults;
mod install_check;
mod sandbox;
mod test;
mod tools;
mod workers;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Tasks for working on terraform-provider-eks")]
enum Task {
    /// Measure the provider against hashicorp/aws, helm and kubernetes, and judge each target
    Bench(bench::Options),
    /// Check the catalog of controllers against real charts, and install and destroy each entry in a sandbox
    Catalog(catalog::Options),
    /// Render charts with the provider and with `helm template`, and compare the objects
    ChartDiff(chart_diff::Options),
    /// Apply, drift, repair and destroy an example in a sandbox
    Demo(demo::Options),
    /// Write a release's archives, checksums and signature in the Terraform Registry's layout
    Dist(dist::Options),
    /// Write the manual's reference pages from the schema and each type's folder
    Docs(docs::Options),
    /// Make each write of each resource go wrong in turn, and check that the next apply recovers
    Faults(faults::Options),
    /// Build the provider and put it where `terraform init` finds it
    Install,
    /// Install from the checkout, a git URL and the archive, and apply the quickstart with each
    InstallCheck(install_check::Options),
    /// Run a command against a fresh loopback AWS and Kubernetes, with this build of the provider
    Sandbox(sandbox::Options),
    /// Check formatting and lints, and run all tests
    Test,
    /// Install Terraform, Kubernetes, moto and the other tools, and print their directory
    Tools,
}

fn main() -> Result<ExitCode> {
    match Task::parse() {
        Task::Bench(options) => bench::run(&options)?,
        Task::Catalog(options) => catalog::run(&options)?,
        Task::ChartDiff(options) => chart_diff::run(&options, tools::install()?.path("helm"))?,
        Task::Demo(options) => demo::run(&options)?,
        Task::Dist(options) => dist::run(&options)?,
        Task::Docs(options) => docs::run(&options)?,
        Task::Faults(options) => faults::run(&options)?,
        Task::Install => {
            cargo::run(&["run", "--release", "--package", "terraform-provider-eks", "--", "install"])?
        }
        Task::InstallCheck(options) => install_check::run(&options)?,
        Task::Sandbox(options) => return sandbox::run(options),
        Task::Test => test::run()?,
        Task::Tools => println!("{}", tools::install_with_peer()?.bin().display()),
    }
    Ok(ExitCode::SUCCESS)
}
