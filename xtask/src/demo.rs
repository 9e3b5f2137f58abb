//! `cargo xtask demo`: applies and destroys an example, and checks each step against AWS and Kubernetes. The quickstart
//! also drifts and is repaired.

use std::{collections::BTreeSet, fs, path::PathBuf, time::Instant};

use anyhow::{Context, Result, anyhow, ensure};
use eks_sandbox::{Conditions, Json, Output, Sandbox, Workspace};
use serde_json::{Value, json};

use crate::{cargo, tools};

const DNS_NAMESPACE: &str = "external-dns";

const QUICKSTART: &str = "quickstart";
/// The folders of `examples/` that one `terraform apply` does not run: a module, a query, and stacks of several states.
const NOT_FOR_ONE_APPLY: [&str; 4] = ["modules", "moving-in", "remote-state", "terragrunt"];

#[derive(clap::Args)]
pub struct Options {
    /// A folder of examples/, such as production
    #[arg(default_value = QUICKSTART)]
    example: String,
}

pub fn run(Options { example }: &Options) -> Result<()> {
    let folder = find(example.trim_start_matches("examples/").trim_end_matches('/'))?;
    tools::install()?;
    let provider = cargo::build_provider(false)?;
    let sandbox = step("Starting AWS and Kubernetes on loopback", || {
        let sandbox = Sandbox::builder().try_start()?;
        sandbox.set_conditions(Conditions::late());
        println!("    IAM is enforced, and AWS is eventually consistent.");
        Ok(sandbox)
    })?;
    let is_quickstart = folder.ends_with(QUICKSTART);
    if is_quickstart {
        sandbox.kubectl(&["get", "nodes"]);
    }
    let other_zone = sandbox.add_zone("example.org");
    let before = sandbox.inventory();
    let terraform = sandbox.terraform(provider);
    terraform.copy_folder(&folder);

    step(&format!("terraform apply of {example}"), || {
        summarize(terraform.try_apply())?;
        show_parts(&terraform);
        Ok(())
    })?;
    step("terraform plan, again", || expect_no_changes(&terraform))?;
    if is_quickstart {
        step("Exchanging a service account's token for credentials", || {
            use_token(&sandbox, &terraform, &other_zone)
        })?;
        step("Deleting a queue and a Deployment outside Terraform", || cause_drift(&sandbox, &terraform))?;
        step("terraform plan shows the drift", || show_drift(&terraform))?;
        step("terraform apply repairs it", || {
            summarize(terraform.try_apply())?;
            expect_no_changes(&terraform)
        })?;
    }
    let added = sandbox.changes_since(&before).added.len();
    step("terraform destroy", || summarize(terraform.try_destroy()))?;
    step("Listing AWS and Kubernetes", || {
        let mut changes = sandbox.changes_since(&before);
        // AWS refuses to delete the account's role for Spot while Spot instances may exist.
        let kept =
            changes.added.extract_if(.., |line| line.starts_with("iam role AWSServiceRoleFor")).count();
        ensure!(changes.is_empty(), "the listings differ from those before the apply: {changes:#?}");
        if kept > 0 {
            println!("    The account keeps its service-linked role, which has {kept} of the entries.");
        }
        println!(
            "    The destroy removed {} of the {added} entries that the apply had added. The other {} entries are unchanged.",
            added - kept,
            before.len()
        );
        Ok(())
    })
}

fn find(example: &str) -> Result<PathBuf> {
    let examples = cargo::workspace_root().join("examples");
    let folders =
        fs::read_dir(&examples)?.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    let names = BTreeSet::from_iter(folders.filter(|name| !NOT_FOR_ONE_APPLY.contains(&name.as_str())));
    ensure!(
        names.contains(example),
        "the demo cannot run {example:?}; choose one of {}",
        Vec::from_iter(names).join(", ")
    );
    Ok(examples.join(example))
}

fn step<T>(title: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    println!("\n==> {title}");
    let started = Instant::now();
    let result = work()?;
    println!("    ({:.1} s)", started.elapsed().as_secs_f64());
    Ok(result)
}

/// Prints Terraform's closing line for each resource, and for the run.
fn summarize(result: Result<Output, Output>) -> Result<()> {
    let output = result.map_err(|output| anyhow!("{output}"))?;
    let closing = |line: &&str| line.contains(" complete after ") || line.contains(" complete! ");
    output.stdout.lines().filter(closing).for_each(|line| println!("    {line}"));
    Ok(())
}

fn show_parts(terraform: &Workspace) {
    for resource in terraform.state_file()["resources"].items() {
        for attributes in resource["instances"].items().iter().map(|instance| &instance["attributes"]) {
            if attributes["parts"].is_object() {
                println!("\n    {} {}", resource["type"].text(), attributes["id"].text());
            }
            for (name, reference) in attributes["parts"].fields() {
                println!("      {name:<36} {}", reference.text());
            }
        }
    }
}

fn expect_no_changes(terraform: &Workspace) -> Result<()> {
    let plan = terraform.try_plan().map_err(|output| anyhow!("{output}"))?;
    ensure!(!plan.changed, "the plan is not empty:\n{}", plan.output);
    println!("    No changes.");
    Ok(())
}

/// Does what the AWS SDK does in ExternalDNS's pod, and then reads the controller's zone and another.
fn use_token(sandbox: &Sandbox, terraform: &Workspace, other_zone: &str) -> Result<()> {
    let create =
        ["create", "token", "external-dns", "--namespace", DNS_NAMESPACE, "--audience", "sts.amazonaws.com"];
    println!("    kubectl {}", create.join(" "));
    let (token, dns) = (sandbox.kubectl(&create), terraform.state("eks_externaldns.public"));
    let parameters =
        [("RoleArn", dns["role_arn"].text()), ("RoleSessionName", "demo"), ("WebIdentityToken", &token)];
    let session = sandbox.aws().try_query("sts", "AssumeRoleWithWebIdentity", &parameters)?;
    println!("    sts:AssumeRoleWithWebIdentity gives {}", session["AssumedRoleUser"]["Arn"].text());

    let pod = sandbox.aws().signed_in(&session);
    let read = |zone: &str| {
        pod.try_rest("route53", "GET", &format!("/2013-04-01/hostedzone/{zone}/rrset"), Value::Null)
    };
    let records = read(sandbox.zone_id())?["ResourceRecordSets"].items().len();
    println!("    route53:ListResourceRecordSets in its zone, example.com: allowed, {records} records");
    let refusal = read(other_zone).err().context("the role can read a zone that it was not given")?;
    ensure!(refusal.code == "AccessDenied", "{refusal}");
    println!("    route53:ListResourceRecordSets in example.org: denied\n      {refusal}");
    Ok(())
}

fn cause_drift(sandbox: &Sandbox, terraform: &Workspace) -> Result<()> {
    let karpenter = terraform.state("eks_karpenter_install.this");
    let queue = karpenter["queue_url"].as_str().context("the state has no queue")?;
    sandbox.aws().json("sqs", "DeleteQueue", json!({ "QueueUrl": queue }));
    println!("    queue {} deleted", karpenter["queue_name"]);
    print!(
        "    {}",
        sandbox.kubectl(&["delete", "deployment", "external-dns", "--namespace", DNS_NAMESPACE])
    );
    Ok(())
}

fn show_drift(terraform: &Workspace) -> Result<()> {
    let plan = terraform.try_plan().map_err(|output| anyhow!("{output}"))?;
    for address in ["eks_karpenter_install.this", "eks_externaldns.public"] {
        ensure!(plan.actions(address) == ["update"], "{address} is not repaired in place:\n{}", plan.output);
        println!("    {address} will be updated in place");
        for (part, what) in plan.change(address)["before"]["drift"].as_object().into_iter().flatten() {
            println!("      {part}: {}", what.text());
        }
    }
    Ok(())
}
