//! Stops an upgrade that would break something, and tells the resources on the cluster what is coming.

use eks_engine::{Error, Result};
use eks_parts::clients::cluster_change::PlannedUpgrade;
use eks_parts::cluster::terms::{KubernetesVersion, strings};
use eks_parts::upgrade::{self, Finding, Severity};

use super::arguments::EksCluster;
use crate::lifecycle::{Context, Review};

impl EksCluster {
    pub async fn review_upgrade(
        &self,
        context: &Context,
        current: KubernetesVersion,
        review: &mut Review,
    ) -> Result<()> {
        let Some(target) = self.version.filter(|target| *target > current) else { return Ok(()) };
        let found =
            upgrade::findings(&context.aws, &self.name, (current, target), &strings(&self.subnet_ids))
                .await?;
        let is_blocking = |it: &Finding| it.severity == Severity::Error && !self.force_upgrade;
        let (errors, warnings): (Vec<_>, Vec<_>) =
            found.into_iter().map(|(_, finding)| finding).partition(is_blocking);
        let (chores, obstacles): (Vec<_>, Vec<_>) = errors.into_iter().partition(|it| it.fixer.is_some());
        let name = &self.name;
        if !obstacles.is_empty() {
            let all = list(obstacles.iter().chain(&chores));
            let remedy = "Fix these first. To upgrade in spite of them, set force_upgrade = true.";
            return Err(Error::new(format!(
                "cluster \"{name}\" is not ready for {target}:\n{all}\n\n{remedy}"
            ))
            .at("version"));
        }
        let steps =
            strings::<Vec<_>>((current.minor + 1..=target.minor).map(|minor| KubernetesVersion { minor }));
        let mut notice = format!(
            "this upgrades cluster \"{name}\" from {current} to {}. Only the latest step can be rolled back, and only for \
             seven days.",
            steps.join(", then to ")
        );
        if !chores.is_empty() {
            notice += &format!(
                "\n\nOther resources of this provider have to fix the following. The plan fails if one of this \
                 configuration does not. If one is in another state, apply that first.\n{}",
                list(&chores)
            );
        }
        if !warnings.is_empty() {
            notice += &format!("\n\nThe following does not stop the upgrade.\n{}", list(&warnings));
        }
        review.warn("version", notice);
        let chores = chores.into_iter().filter_map(|it| Some((it.fixer.clone()?, it.to_string()))).collect();
        let planned = PlannedUpgrade { target, is_forced: self.force_upgrade, chores };
        context.aws.note_cluster_change(name, |change| change.upgrade = Some(planned));
        Ok(())
    }
}

fn list<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    findings.into_iter().map(|finding| format!("\n- {finding}")).collect()
}
