//! Waits until Karpenter reports a pool and its class as Ready, which it does from v1 on.

use std::time::{Duration, Instant};

use eks_engine::{Error, Outcome, Progress, Result, Run};
use eks_kube::conditions::{is_ready, why_not_ready};
use futures::try_join;

use super::api::{AUTO_MODE, Family};
use super::surroundings::{self, Workload};
use crate::clients::Aws;

/// Karpenter looks again every minute for what it did not find, so it sees a new tag or role within this time.
const PATIENCE: Duration = Duration::from_secs(180);

/// Returns at once if the cluster has no controller that could report the status.
pub async fn await_pool(aws: &Aws, cluster: &str, family: &Family, name: &str, run: &Run) -> Result<()> {
    let started = Instant::now();
    run.wait("Karpenter to report it as Ready", || async {
        let Some(pool) = family.pool.find(aws, cluster, name).await? else { return Err(Error::new("it has been deleted")) };
        let class = family.class.find(aws, cluster, Family::class_of(&pool).unwrap_or(name));
        let workloads = async {
            if *family == AUTO_MODE { Ok(None) } else { surroundings::workloads(aws, cluster).await.unless("Forbidden") }
        };
        let (class, workloads) = try_join!(class, workloads)?;
        let objects = Vec::from_iter(class.iter().chain([&pool]));
        let is_expected = |each: &Workload| each.is_karpenter() && !each.is_scaled_to_zero();
        if objects.iter().all(|each| is_ready(&each.live.body))
            || workloads.is_some_and(|all| !all.iter().any(is_expected))
        {
            return Ok(Progress::Done(()));
        }
        // The class comes first, because the pool's status only repeats the class's problem.
        let problem =
            objects.iter().find_map(|each| Some(format!("{}: {}", each.title(), why_not_ready(&each.live.body)?)));
        let seen = problem.clone().unwrap_or_else(|| {
            "Karpenter has reported no status yet; the controller's log says why, such as a node role that it may not pass"
                .to_owned()
        });
        if problem.is_some() && started.elapsed() > PATIENCE {
            return Err(Error::new(format!("Karpenter cannot launch nodes for it: {seen}"))
                .advise("Correct that and apply again, or set wait = false."));
        }
        Ok(Progress::Waiting(seen))
    })
    .await
}
