//! Finds what an upgrade of a cluster's Kubernetes version would break. Nothing here writes.

mod addons;
mod budgets;
mod control_plane;
mod finding;
mod releases;
mod skew;

use std::collections::BTreeSet;
use std::time::Duration;

use eks_engine::{ErrorKind, Result, Run};
use finding::Subject;
pub use finding::{Finding, Severity};
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
pub use releases::chart_problem;
pub use skew::SKEW;

use crate::clients::Aws;
use crate::cluster::terms::KubernetesVersion;

/// How long a check waits for a service that does not answer. A private endpoint may never do so.
const PATIENCE: Duration = Duration::from_secs(15);

type Check = for<'a> fn(&'a Subject<'a>) -> BoxFuture<'a, Result<Vec<Finding>>>;

/// Each check's name, and what it looks at.
const CHECKS: [(&str, &str, Check); 8] = [
    ("insights", "EKS's upgrade insights", |it| control_plane::insights(it).boxed()),
    ("addresses", "the free addresses of the subnets", |it| control_plane::addresses(it).boxed()),
    ("nodes", "the versions of the managed node groups", |it| skew::managed_groups(it).boxed()),
    ("nodes", "the versions of the nodes", |it| skew::nodes(it).boxed()),
    ("kube-proxy", "the version of kube-proxy", |it| skew::kube_proxy(it).boxed()),
    ("add-ons", "the add-ons", |it| addons::check(it).boxed()),
    ("releases", "the Helm releases", |it| releases::check(it).boxed()),
    ("budgets", "the disruption budgets", |it| budgets::check(it).boxed()),
];

/// The findings, each with the name of its check. A check that fails gives a warning, so that a caller without access
/// to the cluster can still upgrade it.
pub async fn findings(
    aws: &Aws,
    cluster: &str,
    (current, target): (KubernetesVersion, KubernetesVersion),
    subnet_ids: &BTreeSet<String>,
) -> Result<Vec<(&'static str, Finding)>> {
    let subject = &Subject { aws, cluster, current, target, subnet_ids };
    let run = |(name, what, check): (&'static str, &'static str, Check)| async move {
        let found = match Run::new(PATIENCE, Default::default()).retry(|| check(subject)).await {
            Err(error) if error.kind != ErrorKind::Stopped => {
                let problem = format!("{what} could not be checked: {}", error.message.trim_end_matches('.'));
                vec![Finding::warning(problem, "Check that yourself.")]
            }
            found => found?,
        };
        Ok::<_, eks_engine::Error>(Vec::from_iter(found.into_iter().map(|finding| (name, finding))))
    };
    Ok(try_join_all(CHECKS.map(run)).await?.into_iter().flatten().collect())
}
