//! Runs Terraform in the sandbox, and keeps a sample of each measured command.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use eks_sandbox::{Injected, LoggedRequest, Sandbox, When};
use serde_json::{Map, Value, json};

use super::{
    figures::{Case, ROUND_TRIP_LATENCY, Sample, Series, Side, Work},
    meter::{Metered, Usage},
    mirror::Mirror,
    requests::Timeline,
};
use crate::cargo;

/// This command fails unless the plan is empty.
pub const PLAN: &[&str] = &["plan", "-detailed-exitcode"];
pub const APPLY: &[&str] = &["apply", "-auto-approve"];
pub const DESTROY: &[&str] = &["destroy", "-auto-approve"];

pub struct Lab {
    pub sandbox: Sandbox,
    pub runs: usize,
    pub series: Vec<Series>,
    cli_config: PathBuf,
    shows_requests: bool,
    opened: Instant,
    latency: Option<(u64, Injected)>,
    waiting: Vec<WaitingDestroy>,
}

/// A root module with its state.
#[derive(Clone)]
pub struct Configuration {
    pub side: Side,
    directory: PathBuf,
}

/// A destroy by hashicorp's providers that has nothing left to do but poll for its SQS queue.
struct WaitingDestroy {
    case: Case,
    configuration: Configuration,
    command: Metered,
    queue: String,
    log: Vec<LoggedRequest>,
}

impl Configuration {
    /// Writes a configuration that calls these modules. Each is a path in the repository with its arguments.
    pub fn write(&self, modules: &[(&str, Value)]) -> Result<()> {
        let mut calls = Map::new();
        for (path, arguments) in modules {
            let mut call = arguments.clone();
            call["source"] = json!(cargo::workspace_root().join(path));
            calls.insert(path.replace('/', "-"), call);
        }
        Ok(fs::write(self.directory.join("main.tf.json"), json!({ "module": calls }).to_string())?)
    }

    pub fn state(&self) -> Result<Value> {
        Ok(serde_json::from_slice(&fs::read(self.directory.join("terraform.tfstate"))?)?)
    }

    fn output(&self) -> String {
        fs::read_to_string(self.directory.join("output")).unwrap_or_default()
    }

    fn wait(&self, command: Metered) -> Result<Usage> {
        let usage = command.wait()?;
        let output = self.output();
        let errors = &output[output.find("\nError: ").unwrap_or(0)..];
        ensure!(usage.status.success(), "Terraform ended with {}:\n{errors}", usage.status);
        Ok(usage)
    }
}

impl Lab {
    pub fn open(mirror: &Mirror, runs: usize, shows_requests: bool) -> Result<Self> {
        Ok(Self {
            sandbox: Sandbox::builder().try_start()?,
            runs,
            series: Vec::new(),
            cli_config: mirror.cli_config(),
            shows_requests,
            opened: Instant::now(),
            latency: None,
            waiting: Vec::new(),
        })
    }

    /// Starts a new sandbox, so that no cluster of an earlier study takes CPU from the next.
    pub fn clear(&mut self) -> Result<()> {
        self.collect()?;
        self.sandbox = Sandbox::builder().try_start()?;
        Ok(())
    }

    /// Plans once with so much latency that the round trips can be counted.
    pub fn count_round_trips(&mut self, work: Work, configuration: &Configuration) -> Result<()> {
        let before = self.case(work, configuration).latency_ms;
        self.set_latency(ROUND_TRIP_LATENCY);
        self.measure(work, configuration, PLAN)?;
        self.set_latency(before);
        Ok(())
    }

    pub fn set_latency(&mut self, milliseconds: u64) {
        let delay = When::any().delay(Duration::from_millis(milliseconds));
        self.latency = (milliseconds > 0).then(|| (milliseconds, self.sandbox.inject(delay)));
    }

    /// A new, initialized directory, with a chart cache of its own.
    pub fn configuration(&self, side: Side, modules: &[(&str, Value)]) -> Result<Configuration> {
        let directory = tempfile::tempdir_in(self.sandbox.directory())?.keep();
        let configuration = Configuration { side, directory };
        configuration.write(modules)?;
        self.run(&configuration, &["init"])?;
        Ok(configuration)
    }

    /// Runs a command that is not measured.
    pub fn run(&self, configuration: &Configuration, arguments: &[&str]) -> Result<()> {
        configuration.wait(self.start(configuration, arguments)?).map(drop)
    }

    pub fn measure(&mut self, work: Work, configuration: &Configuration, arguments: &[&str]) -> Result<()> {
        self.take_requests();
        let command = self.start(configuration, arguments)?;
        let (started, usage) = (command.started, configuration.wait(command)?);
        let log = self.take_requests();
        self.record(self.case(work, configuration), started, &usage, &log);
        Ok(())
    }

    /// Measures a destroy, but returns once only `queue` is left. The two minutes of polling that follow are subtracted
    /// from the destroy's time anyway. Its one request every ten seconds is kept out of other commands' figures.
    pub fn measure_until_only_queue(&mut self, configuration: &Configuration, queue: String) -> Result<()> {
        self.take_requests();
        let command = self.start(configuration, DESTROY)?;
        while !command.is_finished() && !is_only_queue_left(&configuration.output()) {
            thread::sleep(Duration::from_millis(250));
        }
        let (case, log) = (self.case(Work::QuickstartDestroy, configuration), self.take_requests());
        self.waiting.push(WaitingDestroy { case, configuration: configuration.clone(), command, queue, log });
        Ok(())
    }

    /// Waits for the destroys that are still polling, and records them.
    pub fn collect(&mut self) -> Result<()> {
        while self.waiting.iter().any(|destroy| !destroy.command.is_finished()) {
            thread::sleep(Duration::from_millis(250));
        }
        self.take_requests();
        for WaitingDestroy { case, configuration, command, log, .. } in std::mem::take(&mut self.waiting) {
            self.record(case, command.started, &configuration.wait(command)?, &log);
        }
        Ok(())
    }

    fn case(&self, work: Work, configuration: &Configuration) -> Case {
        let latency_ms = self.latency.as_ref().map_or(0, |(milliseconds, _)| *milliseconds);
        Case { work, side: configuration.side, latency_ms }
    }

    fn start(&self, configuration: &Configuration, arguments: &[&str]) -> Result<Metered> {
        let directory = &configuration.directory;
        let output = File::create(directory.join("output"))?;
        let mut terraform = self.sandbox.command("terraform");
        terraform.args(arguments).args(["-no-color", "-input=false"]).current_dir(directory);
        terraform.env("TF_CLI_CONFIG_FILE", &self.cli_config).env("XDG_CACHE_HOME", directory.join("cache"));
        for tuning in ["GOGC", "GOMAXPROCS", "GOMEMLIMIT", "TF_CLI_ARGS", "TF_LOG"] {
            terraform.env_remove(tuning);
        }
        Metered::start(terraform.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output))
    }

    /// Empties the sandbox's log and returns it. The polls of a waiting destroy are moved to that destroy's own log.
    fn take_requests(&mut self) -> Vec<LoggedRequest> {
        let mut log = self.sandbox.take_requests();
        // The sandbox's own servers sometimes call its proxy, and those requests are not the command's.
        log.retain(|request| request.service != "proxy");
        for WaitingDestroy { queue, log: polls, .. } in &mut self.waiting {
            polls.extend(log.extract_if(.., |request| request.detail.contains(queue.as_str())));
        }
        log
    }

    fn record(&mut self, case: Case, started: Instant, usage: &Usage, log: &[LoggedRequest]) {
        let timeline = Timeline::new(log, started, Duration::from_millis(case.latency_ms));
        let queue_wait = if case.side == Side::Peer { timeline.queue_wait(usage.wall) } else { 0.0 };
        let sample = Sample {
            wall: usage.wall - queue_wait,
            queue_wait,
            cpu: usage.terraform_cpu + usage.provider_cpu,
            provider_cpu: usage.provider_cpu,
            memory: usage.memory.all,
            provider_memory: usage.memory.providers,
            requests: log.len() as f64,
            start_up: timeline.first().unwrap_or_default(),
            in_flight: timeline.in_flight(),
            service_time: timeline.service_time(),
            round_trips: timeline.round_trips() as f64,
        };
        let (Case { work, side, latency_ms }, elapsed) = (case, self.opened.elapsed().as_secs());
        eprintln!("[{elapsed:4} s] {work}, {side}, {latency_ms} ms: {:.2} s", usage.wall);
        if self.shows_requests {
            eprint!("{timeline}");
        }
        let earlier = self.series.extract_if(.., |series| series.case == case);
        let samples = earlier.flat_map(|series| series.samples).chain([sample]).collect();
        self.series.push(Series { case, samples, requests_by_action: timeline.counts() });
    }
}

fn is_only_queue_left(output: &str) -> bool {
    let planned = output.split_once(" to destroy.").and_then(|(before, _)| before.rsplit(' ').next());
    let destroyed = output.matches(": Destruction complete").count();
    planned.and_then(|count| count.parse().ok()) == Some(destroyed + 1)
        && output.contains("aws_sqs_queue.interruptions: Still destroying")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destroy_is_left_alone_only_when_all_but_its_queue_is_gone() {
        let plan = "Plan: 0 to add, 0 to change, 3 to destroy.\n";
        let queue = "module.m.aws_sqs_queue.interruptions: Still destroying... [id=q, 00m10s elapsed]\n";
        let other = "module.m.aws_iam_role.r: Destruction complete after 0s\n";
        assert!(is_only_queue_left(&[plan, other, queue, other].concat()));
        assert!(!is_only_queue_left(&[plan, other, queue].concat()));
        assert!(!is_only_queue_left(&[plan, other, other].concat()));
    }
}
