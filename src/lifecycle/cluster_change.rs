//! Handles a cluster that is replaced or upgraded while other resources name it by a known string, such as `eks_cluster.NAME.name`.
//!
//! Terraform sees no change in those resources. But it plans a cluster before whatever refers to it, both in the plan
//! and in the apply. So the cluster's plan records the change in this process, and their plans read it.

use eks_engine::{Error, Result};
use eks_plugin::{Value, ValueExt};

use super::resource::{Lifecycle, Operation};
use super::state;
use crate::schema::ClusterRelation;

impl Lifecycle {
    /// Whether the resource needs an update, even with no change of its own, because its cluster will be upgraded.
    pub(super) fn moves_with_upgrade(&self, planned: &Value) -> bool {
        let name = self.state_type.parent_argument().and_then(|attribute| planned.at(attribute).as_str());
        let (Ok(session), Some(name)) = (self.connection.session(), name) else { return false };
        self.definition.follows_upgrade(planned)
            && session.region(planned.at("region").as_str()).cluster_change(name).upgrade.is_some()
    }

    /// Whether the resource needs an update, even with no change of its own, because its cluster will be a new one.
    /// `predicted` is null while the cluster is missing.
    pub(super) async fn follow_cluster(
        &self,
        prior: &Value,
        planned: &Value,
        predicted: &Value,
    ) -> Result<bool> {
        let Some((attribute, relation)) = self.state_type.cluster_argument() else { return Ok(false) };
        let (Ok(session), Some(name), Some(region)) =
            (self.connection.session(), planned.at(attribute).as_str(), planned.at("region").as_str())
        else {
            return Ok(false);
        };
        let aws = session.region(Some(region));
        let cluster_change = aws.cluster_change(name);
        let upgrade = cluster_change.upgrade.as_ref().filter(|_| relation == ClusterRelation::LivesIn);
        if let Some((upgrade, owner)) = upgrade.zip(state::ledger(prior).owner)
            && let chores @ [_, ..] = &upgrade.chores_of(&owner)[..]
            && !self.definition.follows_upgrade(planned)
            && self.is_cosmetic(prior, planned)
        {
            let why = format!(
                "cluster {name:?} is being upgraded to {}, and this resource is not ready",
                upgrade.target
            );
            return Err(Error::new(why)
                .advise(chores.join(" "))
                .advise("To upgrade anyway, set force_upgrade on the cluster."));
        }
        match relation {
            ClusterRelation::Is if prior.is_null() => {
                aws.note_cluster_change(name, |it| it.is_planned = true)
            }
            ClusterRelation::LivesIn if !predicted.is_null() => return Ok(cluster_change.is_planned),
            // The apply is planning this resource again, and cannot keep the outputs that the first plan showed.
            ClusterRelation::LivesIn if cluster_change.is_deleted && planned != prior => {
                let run = self.run(&planned.without_unknowns(), Operation::Read)?;
                if run.retry(|| aws.find_cluster(name)).await?.is_none() {
                    return Err(not_waiting(attribute, name));
                }
            }
            _ => {}
        }
        Ok(false)
    }
}

fn not_waiting(attribute: &str, cluster: &str) -> Error {
    Error::new(format!(
        "this apply deletes or replaces cluster {cluster:?}, and this resource does not wait for it"
    ))
    .advise(format!(
        "Apply again once the cluster is ACTIVE, and set {attribute} = eks_cluster.NAME.id so that it waits."
    ))
    .at(attribute)
}
