//! Whether each Helm release, whoever installed it, supports the new Kubernetes version.

use eks_engine::{Claim, Result};
use eks_helm::Record;
use futures::{StreamExt, TryStreamExt, stream};

use super::finding::{Finding, Subject};
use crate::clients::HelmResult;
use crate::cluster::terms::KubernetesVersion;
use crate::karpenter::compatibility;
use crate::workload::release_search::release_names;

/// Each API that Kubernetes has removed since 1.27, and the minor version that no longer serves it.
const REMOVED_APIS: [(&str, u16); 2] =
    [("flowcontrol.apiserver.k8s.io/v1beta2", 29), ("flowcontrol.apiserver.k8s.io/v1beta3", 32)];
/// A record can take many megabytes.
const READ_AT_ONCE: usize = 4;

/// The problem and its remedy, if a chart with this `kubeVersion` does not support `target`.
pub fn chart_problem(
    (name, version): (&str, &str),
    range: &str,
    target: KubernetesVersion,
) -> Option<(String, String)> {
    // The patch that EKS will run is not known, so the range needs to admit only one of the extremes.
    let admits = |patch: &u16| eks_chart::is_in_range(&format!("{target}.{patch}"), range);
    if !range.is_empty() && ![0, 999].iter().any(admits) {
        let problem =
            format!("the chart {name} {version} needs Kubernetes {range}, and so does not support {target}");
        return Some((problem, "Upgrade the chart.".to_owned()));
    }
    let supported = compatibility::supported_by(version).filter(|_| name == "karpenter")?;
    (*supported.end() < target.minor).then(|| {
        let first = compatibility::first_for(target.minor);
        let remedy = first
            .map_or("Wait for a release that does.".to_owned(), |it| format!("Upgrade it to {it} or later."));
        (
            format!("Karpenter {version} supports Kubernetes only up to 1.{}, not {target}", supported.end()),
            remedy,
        )
    })
}

pub(super) async fn check(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let kube = &subject.aws.kube(subject.cluster).await?;
    let check = |(namespace, name): (String, String)| async move {
        let record = kube.releases.current(&namespace, &name).helm().await?;
        Ok::<_, eks_engine::Error>(record.map(|record| check_one(subject, &record)).unwrap_or_default())
    };
    stream::iter(release_names(kube).await?).map(check).buffered(READ_AT_ONCE).try_concat().await
}

fn check_one(subject: &Subject, record: &Record) -> Vec<Finding> {
    let title = format!("release {}/{}", record.namespace, record.name);
    let of_chart =
        chart_problem((&record.chart_name, &record.chart_version), &record.kube_version, subject.target);
    let of_chart = of_chart.map(|(problem, remedy)| {
        Finding::error(format!("{title}: {problem}"), remedy).fixable_by(Claim::from_tags(&record.labels))
    });
    // Helm cannot upgrade a release whose manifest has an API that is gone, so this has to be fixed first.
    let of_objects = record.objects.iter().filter_map(|object| {
        let is_crossed = |minor: u16| subject.current.minor < minor && minor <= subject.target.minor;
        let (api, minor) =
            REMOVED_APIS.iter().find(|(api, minor)| object.api_version == *api && is_crossed(*minor))?;
        let problem = format!("{title}: {object} uses {api}, which 1.{minor} has removed");
        Some(Finding::error(problem, "First upgrade the release to a chart that uses v1."))
    });
    of_chart.into_iter().chain(of_objects).collect()
}
