//! Measures the time and memory that a command and its providers use, from Linux's `/proc`.

use std::{
    fs,
    process::{Command, ExitStatus},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use eks_sandbox::Process;
use nix::{
    sys::wait::{Id, WaitPidFlag, waitid},
    unistd::Pid,
};

/// `USER_HZ`, which is the same on every Linux.
const TICKS_PER_SECOND: f64 = 100.0;
/// The kernel keeps 15 characters of a process's name. A child that does not have this name yet still shows Terraform's
/// memory.
const PROVIDER_NAME: &str = "terraform-provi";

/// The idle share of the cores above which a machine counts as quiet.
const QUIET_SHARE: f64 = 0.75;
const QUIET_WITHIN_SECONDS: u32 = 60;

/// Times are in seconds, and memory is in megabytes.
pub struct Usage {
    pub status: ExitStatus,
    pub wall: f64,
    pub terraform_cpu: f64,
    pub provider_cpu: f64,
    pub memory: Peaks,
}

#[derive(Default)]
pub struct Peaks {
    pub all: f64,
    pub providers: f64,
}

/// A running command that is being measured.
pub struct Metered {
    pub started: Instant,
    watcher: JoinHandle<Result<Usage>>,
}

impl Metered {
    pub fn start(command: &mut Command) -> Result<Self> {
        let started = Instant::now();
        let process = Process::spawn(command)?;
        Ok(Self { started, watcher: thread::spawn(move || watch(process, started)) })
    }

    pub fn is_finished(&self) -> bool {
        self.watcher.is_finished()
    }

    pub fn wait(self) -> Result<Usage> {
        joined(self.watcher)?
    }
}

fn joined<T>(thread: JoinHandle<T>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a measuring thread panicked"))
}

fn watch(mut process: Process, started: Instant) -> Result<Usage> {
    let (id, (running, ended)) = (process.id(), mpsc::channel());
    let sampler = thread::spawn(move || sample_memory(id, &ended));
    // Until the process is reaped, `/proc` still has its CPU time and that of the providers it has waited for.
    waitid(Id::Pid(Pid::from_raw(id.try_into()?)), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT)?;
    let wall = started.elapsed().as_secs_f64();
    drop(running);
    let memory = joined(sampler)?;
    let stat = fs::read_to_string(format!("/proc/{id}/stat"))?;
    let (terraform_cpu, provider_cpu) =
        cpu_seconds(&stat).with_context(|| format!("cannot parse /proc/{id}/stat: {stat}"))?;
    Ok(Usage { status: process.wait()?, wall, terraform_cpu, provider_cpu, memory })
}

/// Adds up the high-water marks of the processes that are alive together, so a peak between two samples counts.
fn sample_memory(id: u32, ended: &Receiver<()>) -> Peaks {
    let (started, mut peaks) = (Instant::now(), Peaks::default());
    let read = |path: String| fs::read_to_string(path).unwrap_or_default();
    // Sampling takes CPU from the measured command, so a long command is sampled less often.
    let pause = || (started.elapsed() / 50).clamp(Duration::from_millis(10), Duration::from_millis(100));
    while ended.recv_timeout(pause()) == Err(RecvTimeoutError::Timeout) {
        let threads = fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
        let children: String = threads.map(|it| read(format!("{}/children", it.path().display()))).collect();
        let statuses = children.split_whitespace().map(|child| read(format!("/proc/{child}/status")));
        let providers: f64 = statuses
            .filter(|status| field(status, "Name") == Some(PROVIDER_NAME))
            .filter_map(|status| megabytes(&status, "VmHWM"))
            .sum();
        let own = megabytes(&read(format!("/proc/{id}/status")), "VmHWM").unwrap_or_default();
        peaks = Peaks { all: peaks.all.max(own + providers), providers: peaks.providers.max(providers) };
    }
    peaks
}

/// The process's own time, and its children's.
fn cpu_seconds(stat: &str) -> Option<(f64, f64)> {
    let after_name = stat.rsplit_once(')')?.1.split_whitespace();
    let ticks: Vec<f64> = after_name.skip(11).take(4).map_while(|ticks| ticks.parse().ok()).collect();
    let [user, system, children_user, children_system] = ticks.try_into().ok()?;
    Some(((user + system) / TICKS_PER_SECOND, (children_user + children_system) / TICKS_PER_SECOND))
}

fn field<'a>(file: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = file.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

fn megabytes(file: &str, name: &str) -> Option<f64> {
    Some(field(file, name)?.strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// Describes the hardware.
pub fn machine() -> Result<String> {
    fs::metadata("/proc/thread-self/children").context("the benchmark needs Linux's list of children")?;
    let (cpu, memory) = (fs::read_to_string("/proc/cpuinfo")?, fs::read_to_string("/proc/meminfo")?);
    // SHA instructions make Terraform's hashing of a provider several times faster.
    let has_sha = cpu.split_whitespace().any(|flag| ["sha_ni", "sha2"].contains(&flag));
    Ok(format!(
        "{} cores of {} {} SHA instructions, and {:.0} GB of memory",
        thread::available_parallelism()?,
        field(&cpu, "model name").unwrap_or(std::env::consts::ARCH),
        if has_sha { "with" } else { "without" },
        megabytes(&memory, "MemTotal").unwrap_or_default() / 1e3,
    ))
}

/// Waits until the machine is mostly idle. After an apply, Kubernetes keeps the cores busy with the new CRDs for a while.
pub fn await_quiet() -> Result<()> {
    let ticks = || idle_and_all_ticks(&fs::read_to_string("/proc/stat")?).context("cannot read /proc/stat");
    let mut before = ticks()?;
    for _ in 0..QUIET_WITHIN_SECONDS {
        thread::sleep(Duration::from_secs(1));
        let now = ticks()?;
        if now.0 - before.0 >= QUIET_SHARE * (now.1 - before.1) {
            return Ok(());
        }
        before = now;
    }
    eprintln!("The machine is still busy, so the next figures may be too high.");
    Ok(())
}

fn idle_and_all_ticks(stat: &str) -> Option<(f64, f64)> {
    // The fields after the eighth repeat the time of guests.
    let fields = stat.lines().next()?.split_whitespace().skip(1).take(8);
    let ticks = fields.map(|field| field.parse().ok()).collect::<Option<Vec<f64>>>()?;
    Some((*ticks.get(3)?, ticks.iter().sum()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_and_memory_are_read_from_the_kernels_formats() {
        let stat = "41 (odd) name) Z 7 41 7 0 -1 4227084 9 8 0 0 120 30 400 25 20 0 1 0 5150 0 0";
        assert_eq!(cpu_seconds(stat), Some((1.5, 4.25)));
        assert_eq!(cpu_seconds("41 (short) Z 7"), None);
        assert_eq!(idle_and_all_ticks("cpu  10 1 4 80 2 0 1 2 7 0\ncpu0 5"), Some((80.0, 100.0)));
        let status = "Name:\tterraform-provi\nVmPeak:\t 9 kB\nVmHWM:\t  125000 kB\n";
        assert_eq!(field(status, "Name"), Some(PROVIDER_NAME));
        assert_eq!(megabytes(status, "VmHWM"), Some(128.0));
        assert_eq!(megabytes("Name:\tzombie\n", "VmHWM"), None);
    }
}
