mod install;

use std::error::Error;
use std::io::Write;
use std::process::ExitCode;

use terraform_provider_eks::{catalog, discover, provider};

/// An unoptimized AWS call needs more than a thread's usual stack. Only what is used takes memory.
const STACK_SIZE: usize = 16 << 20;
/// A request in flight takes a connection, and a shell on macOS allows only 256 open files.
const OPEN_FILES: u64 = 10_240;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let words: Vec<_> = arguments.iter().map(|word| word.to_str().unwrap_or("?")).collect();
    let result = match words[..] {
        ["install"] => install::install(None),
        ["install", mirror] if !mirror.is_empty() && !mirror.starts_with('-') => {
            install::install(Some(arguments[1].clone().into()))
        }
        [.., "--help" | "-help" | "-h" | "--version" | "-version"] | ["help" | "version"] => {
            println!("{}", greeting());
            Ok(())
        }
        ["discover", cluster] => discover(cluster, false),
        ["discover", cluster, "--resources"] | ["discover", "--resources", cluster] => {
            discover(cluster, true)
        }
        ["discover", ..] => Err(greeting().into()),
        _ => serve(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// Shows the command as the user typed it, because the executable in a release archive has a version in its name.
fn greeting() -> String {
    format!(
        "This is terraform-provider-eks {}, a plugin that Terraform and OpenTofu start by themselves.\n\
         To put it where `terraform init` finds it, run: {command} install [DIR]\n\
         To print import blocks for all that a cluster has, run: {command} discover CLUSTER[@REGION] [--resources]",
        env!("CARGO_PKG_VERSION"),
        command = std::env::args_os().next().unwrap_or_default().display()
    )
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // Where the limit cannot be raised, a request that finds no free file is retried.
    drop(rlimit::increase_nofile_limit(OPEN_FILES));
    tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_SIZE).build()
}

fn discover(cluster: &str, with_resources: bool) -> Result<(), Box<dyn Error>> {
    let (runtime, cluster) = (runtime()?, cluster.to_owned());
    // The main thread's stack is too small.
    let survey = runtime.spawn(async move { discover::discover(&cluster, with_resources).await });
    let found = runtime.block_on(survey)??;
    std::io::stdout().write_all(found.blocks.as_bytes())?;
    found.remarks.iter().for_each(|remark| eprintln!("Warning: {remark}"));
    Ok(())
}

fn serve() -> Result<(), Box<dyn Error>> {
    let runtime = runtime()?;
    let served = runtime.block_on(eks_plugin::serve(provider::Eks::new(catalog), &greeting()));
    // Terraform has exited, so there is no reason to wait for a chart that is still rendering.
    runtime.shutdown_background();
    served
}
