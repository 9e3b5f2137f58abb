//! Finds the arguments of an existing add-on.

use std::collections::BTreeSet;

use eks_engine::{Claim, Error, Result};
use eks_parts::addon::managed::AddonAt;
use eks_parts::addon::{catalog, configuration};
use eks_parts::clients::{Aws, unless_denied};

use super::arguments::Addon;
use super::role::naming;
use crate::lifecycle::{ImportId, Imported};
use crate::resources::common::identity::WorkloadIdentity;
use crate::resources::common::role;
use crate::schema::Stored;

pub async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Addon>> {
    let (cluster, name) = id.cluster_and_name()?;
    let at = AddonAt {
        aws: aws.clone(),
        cluster: aws.cluster(&cluster).await?.name.clone(),
        name: name.to_owned(),
    };
    let live = at
        .read()
        .await?
        .ok_or_else(|| Error::new(format!("cluster \"{cluster}\" has no add-on {name:?}")))?;
    let values = at.values_without_windows(&live).await;
    let mut found = Imported::new(Stored::<Addon> {
        cluster_name: Some(cluster.to_string()),
        name: Some(name.to_owned()),
        configuration: (!values.is_empty()).then(|| configuration::to_json(&values)),
        service_account_role_arn: live.setup.role_arn.clone(),
        ..Default::default()
    });

    // The arguments describe one role, used in one way. Any other associations stay as they are.
    let associations = unless_denied(at.associations(&live).await)?.unwrap_or_default();
    let roles = BTreeSet::from_iter(associations.values());
    let (identity, arn) = match (&live.setup.role_arn, Vec::from_iter(roles).as_slice()) {
        (Some(arn), []) => (WorkloadIdentity::Irsa, arn),
        (None, [arn]) => (WorkloadIdentity::PodIdentity, *arn),
        _ => return Ok(found),
    };
    let recommended = catalog::describe(aws, name, &live.setup.version).await?.policies;
    let policies = recommended.values().flatten().filter_map(|arn| arn.rsplit('/').next());
    let (naming, claim) = (naming(&aws.account().region, &cluster), Claim::from_tags(&live.tags));
    let choice =
        role::import::of_service(aws, arn, &claim, (&naming, name), &Vec::from_iter(policies)).await?;
    let is_described = match identity {
        WorkloadIdentity::Irsa => choice.arn.is_none(),
        WorkloadIdentity::PodIdentity => recommended.keys().eq(associations.keys()),
    };
    if is_described {
        let arguments = &mut found.arguments;
        (arguments.role.choice, arguments.service_account_role_arn) = (choice, None);
        arguments.workload_identity = Some(identity.to_string());
        found.outputs.resolved_version = Some(live.setup.version.clone());
    }
    Ok(found)
}
