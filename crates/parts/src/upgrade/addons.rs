//! Whether EKS offers each installed add-on's version for the new Kubernetes version.

use eks_engine::{Claim, ErrorKind, Result};
use futures::future::try_join_all;

use super::finding::{Finding, Subject};
use crate::addon::catalog;
use crate::addon::managed::AddonAt;
use crate::addon::own::FOLLOWS_TAG;
use crate::cluster::listing;

pub(super) async fn check(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let names = listing::addon_names(subject.aws, subject.cluster).await?;
    let checks = names.into_iter().map(|name| check_one(subject, name));
    Ok(try_join_all(checks).await?.into_iter().flatten().collect())
}

async fn check_one(subject: &Subject<'_>, name: String) -> Result<Option<Finding>> {
    let at = AddonAt { aws: subject.aws.clone(), cluster: subject.cluster.to_owned(), name };
    let Some(live) = at.read().await? else { return Ok(None) };
    let (name, installed, target) = (&at.name, &live.setup.version, subject.target);
    if name == "kube-proxy" {
        return Ok(subject.check_skew(
            "the add-on kube-proxy",
            installed,
            "upgrade it to the cluster's version",
        ));
    }
    let offer = match catalog::offer(subject.aws, name, &target.to_string()).await {
        Err(error) if error.kind == ErrorKind::NotYet => {
            let problem = format!("EKS has no version of the add-on {name} for {target}");
            return Ok(Some(Finding::error(problem, "Wait for one, or first remove the add-on.")));
        }
        offer => offer?,
    };
    let stays_behind = !offer.versions.contains(installed) && !live.tags.contains_key(FOLLOWS_TAG);
    Ok(stays_behind.then(|| {
        let remedy = format!(
            "Upgrade it to {}, or set its kubernetes_version to the cluster's version.",
            offer.default
        );
        Finding::error(format!("the add-on {name} {installed} does not support {target}"), remedy)
            .fixable_by(Claim::from_tags(&live.tags))
    }))
}
