//! `cargo xtask faults`: each write of each resource goes wrong in turn, in four ways, under real Terraform.

mod life;
mod point;
mod report;
mod scenario;

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::{ValueEnum, builder::PossibleValuesParser};
use eks_sandbox::Sandbox;

use self::{
    life::{LeftBehind, Stage},
    point::{Mishap, Point},
    report::{Outcome, Tally, Trial},
    scenario::{SCENARIOS, Scenario},
};
use crate::{cargo, tools, workers};

#[derive(clap::Args)]
pub struct Options {
    /// Only these scenarios
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(SCENARIOS.iter().map(|it| it.name)))]
    only: Vec<String>,
    /// Only these mishaps
    #[arg(long, value_delimiter = ',')]
    mishap: Vec<Mishap>,
    /// Only the lives with these numbers, as a failure gives them
    #[arg(long, value_delimiter = ',', conflicts_with = "sample")]
    life: Vec<usize>,
    /// Only this many lives of each scenario, drawn at random
    #[arg(long)]
    sample: Option<usize>,
    /// What the sample is drawn with
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many sandboxes to use at once
    #[arg(long, default_value = "3")]
    jobs: NonZeroUsize,
    /// Use a debug build, which the tests have already made
    #[arg(long)]
    debug: bool,
    /// Use this executable in place of a new build
    #[arg(long, value_name = "PATH", conflicts_with = "debug")]
    provider: Option<PathBuf>,
    /// Print every point and its outcome as JSON, in place of the table
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Result<()> {
    tools::install()?;
    let provider = options.provider.clone().map_or_else(|| cargo::build_provider(!options.debug), Ok)?;
    let chosen =
        |scenario: &&Scenario| options.only.is_empty() || options.only.contains(&scenario.name.into());
    let mishaps = if options.mishap.is_empty() { Mishap::value_variants() } else { &options.mishap };
    // A sample is drawn from all mishaps together. A sweep is shared out by mishap.
    let shares = mishaps.chunks(if options.sample.is_some() { mishaps.len() } else { 1 });
    let work =
        SCENARIOS.iter().filter(chosen).flat_map(|scenario| shares.clone().map(move |it| (scenario, it)));

    let results = workers::share_out(work, options.jobs.get(), |work| {
        let mut sweeper = Sweeper { options, provider: &provider, account: None, trials: Vec::new() };
        for (scenario, mishaps) in work {
            sweeper
                .sweep(scenario, mishaps)
                .with_context(|| format!("{} fails with no fault", scenario.name))?;
        }
        Ok(sweeper.trials)
    });
    let trials: Vec<_> = results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();

    match options.json {
        true => println!("{:#}", report::json(&trials)),
        false => print!("{}", report::table(&trials)),
    }
    let Tally { tried, failed, .. } = Tally::of(&trials);
    ensure!(tried > 0, "no fault point was tried");
    ensure!(failed == 0, "{failed} of {tried} fault points were not survived");
    Ok(())
}

/// One job, with the sandbox that it uses for as long as that stays clean.
struct Sweeper<'a> {
    options: &'a Options,
    provider: &'a Path,
    account: Option<(&'static str, Sandbox)>,
    trials: Vec<Trial>,
}

impl Sweeper<'_> {
    fn sweep(&mut self, scenario: &'static Scenario, mishaps: &[Mishap]) -> Result<()> {
        let mut lives: Option<Vec<Life>> = None;
        while lives.as_ref().is_none_or(|lives| !lives.is_empty()) {
            let mode = scenario.authentication_mode;
            let kept = self.account.take().filter(|(its, _)| *its == mode).map(|(_, sandbox)| sandbox);
            let sandbox = kept.map_or_else(|| scenario::shared_account(mode), Ok)?;
            if let Some(hcl) = scenario.needs {
                life::succeed(sandbox.terraform(self.provider).write(hcl).spawn_apply())?;
            }
            let stage = Stage::new(&sandbox, scenario, self.provider);
            let lives = match &mut lives {
                Some(lives) => lives,
                None => lives.insert(self.choose(scenario, &stage, mishaps)?),
            };
            let mut is_clean = true;
            while is_clean && !lives.is_empty() {
                is_clean = self.record(scenario, &stage, lives.remove(0));
            }
            drop(stage);
            self.account = (is_clean && scenario.needs.is_none()).then_some((mode, sandbox));
        }
        Ok(())
    }

    /// Life n has a fault at the nth write of each operation that has as many.
    fn choose(&self, scenario: &Scenario, stage: &Stage, mishaps: &[Mishap]) -> Result<Vec<Life>> {
        let Options { life: numbers, sample, seed, .. } = self.options;
        let writes = stage.rehearse()?;
        let longest = writes.iter().map(|(_, writes)| writes.len()).max().unwrap_or_default();
        let mut lives = Vec::new();
        for number in (1..=longest).filter(|number| numbers.is_empty() || numbers.contains(number)) {
            for &mishap in mishaps {
                let points = writes.iter().filter_map(|(operation, writes)| {
                    Some(Point { operation: *operation, write: writes.get(number - 1)?.clone(), mishap })
                });
                let (limits, others) = points.partition::<Vec<_>, _>(|point| scenario.is_limit(point));
                let shares = [others, limits].into_iter().filter(|points| !points.is_empty());
                lives.extend(shares.map(|points| Life { number, points }));
            }
        }
        if let Some(size) = sample {
            // With one seed for all, every scenario would draw the same life.
            let seed = scenario.name.bytes().fold(*seed, |seed, byte| seed.rotate_left(7) ^ u64::from(byte));
            fastrand::Rng::with_seed(seed).shuffle(&mut lives);
            lives.truncate(*size);
        }
        Ok(lives)
    }

    /// Says whether the life left the sandbox as it was.
    fn record(&mut self, scenario: &Scenario, stage: &Stage, Life { number, points }: Life) -> bool {
        let result = stage.live(&points);
        let is_clean = result.is_ok();
        let outcomes = result.unwrap_or_else(|error| {
            if error.is::<LeftBehind>() && points.iter().all(|point| scenario.is_limit(point)) {
                return vec![Outcome::StatedLimit; points.len()];
            }
            eprintln!("FAILED {} life {number}: {error:#}", scenario.name);
            vec![Outcome::Failed(format!("{error:#}")); points.len()]
        });
        for (point, outcome) in points.into_iter().zip(outcomes) {
            eprintln!("{} life {number}: {point}: {outcome}", scenario.name);
            self.trials.push(Trial { scenario: scenario.name, life: number, point, outcome });
        }
        is_clean
    }
}

struct Life {
    number: usize,
    points: Vec<Point>,
}
