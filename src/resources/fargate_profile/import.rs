//! Finds the arguments of an existing profile.

use eks_engine::{Error, Remote, Result};
use eks_parts::clients::Aws;
use eks_parts::cluster::fargate::{self, NAME_TAG};
use eks_parts::cluster::terms::strings;

use super::arguments::{FargateProfile, Selector};
use super::blueprint::{ROLE_POLICY, naming, role_label};
use crate::lifecycle::{ImportId, Imported};
use crate::resources::common::role;
use crate::schema::Stored;

/// The id may contain the resource's name or the profile's. They differ once the profile has been replaced.
pub async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<FargateProfile>> {
    let (cluster, wanted) = id.cluster_and_name()?;
    aws.cluster(&cluster).await?;
    let mut profiles = fargate::profiles(aws, &cluster).await?;
    profiles.sort_by_key(|at| at.name != wanted);
    for at in profiles {
        let Some(live) = at.observe().await? else { continue };
        let name = live.tags.get(NAME_TAG).unwrap_or(&at.name);
        if name != wanted && at.name != wanted {
            continue;
        }
        let selectors = live.selectors.iter().map(|selector| Stored::<Selector> {
            namespace: Some(selector.namespace.clone()),
            labels: Some(selector.labels.clone()),
        });
        let (naming, role_arn) = (naming(aws.account(), &cluster, name), &live.placement.role_arn);
        let mut imported = Imported::<FargateProfile>::new(Stored::<FargateProfile> {
            cluster_name: Some(cluster.to_string()),
            name: Some(name.clone()),
            subnet_ids: Some(strings(&live.placement.subnet_ids)),
            selectors: Some(selectors.collect()),
            role: role::import::of_service(
                aws,
                role_arn,
                &at.claim(&live),
                (&naming, &role_label(name)),
                &[ROLE_POLICY],
            )
            .await?,
        });
        imported.outputs.profile_name = Some(at.name);
        return Ok(imported);
    }
    Err(Error::new(format!("cluster \"{cluster}\" has no Fargate profile {wanted:?}")))
}
