use eks_engine::{Claim, Owner};

use crate::cluster::terms::KubernetesVersion;

/// What this run does to a cluster. A resource that names the cluster by a literal string cannot learn that from
/// Terraform.
#[derive(Clone, Default)]
pub struct ClusterChange {
    /// An `eks_cluster` of this name is planned to be created, or to be replaced.
    pub is_planned: bool,
    /// This apply has begun to delete it.
    pub is_deleted: bool,
    pub upgrade: Option<PlannedUpgrade>,
}

#[derive(Clone)]
pub struct PlannedUpgrade {
    pub target: KubernetesVersion,
    pub is_forced: bool,
    /// What other resources of this provider have to fix in the same apply, each with the claim on its object.
    pub chores: Vec<(Claim, String)>,
}

impl PlannedUpgrade {
    pub fn chores_of(&self, owner: &Owner) -> Vec<&str> {
        self.chores.iter().filter(|(claim, _)| claim.is_of(owner)).map(|(_, chore)| chore.as_str()).collect()
    }

    pub fn awaits(&self, owner: Option<&Owner>) -> bool {
        owner.is_some_and(|owner| !self.chores_of(owner).is_empty())
    }
}
