//! The Karpenter API that a cluster serves, and a pool's specs in that API.

use std::collections::BTreeMap;
use std::sync::Arc;

use eks_engine::{Error, Result};
use eks_parts::clients::Aws;
use eks_parts::karpenter::api::{AUTO_MODE, FAMILIES, Family, PROVISIONERS, Served};
use eks_parts::karpenter::surroundings;
use futures::try_join;

use super::ami_family::AmiFamily;
use super::arguments::KarpenterNodepool;
use super::network::Placement;
use super::reserved_tags;
use super::specs::{Deferrable, Dialect, Specs};

/// The newest of Karpenter's APIs that a cluster has.
pub struct Target {
    pub family: Family,
    pub dialect: Dialect,
    pub pool: Arc<Served>,
    pub class: Arc<Served>,
}

impl Target {
    pub async fn of(aws: &Aws, cluster: &str, is_auto_mode: bool) -> Result<Self> {
        let has_auto_mode = aws.cluster(cluster).await?.has_auto_mode;
        if is_auto_mode && !has_auto_mode {
            return Err(Error::not_yet(format!("cluster {cluster:?} does not have Auto Mode"))
                .advise("Set auto_mode = { enabled = true } on the cluster.")
                .at("auto_mode"));
        }
        let families: &[Family] = if is_auto_mode { &[AUTO_MODE] } else { &FAMILIES };
        for &family in families {
            let served = try_join!(family.pool.served(aws, cluster), family.class.served(aws, cluster))?;
            let (Some(pool), Some(class)) = served else { continue };
            let dialect = match pool.version() {
                "v1alpha5" => Dialect::Alpha,
                "v1beta1" => Dialect::Beta,
                _ => Dialect::V1,
            };
            return Ok(Self { family, dialect, pool, class });
        }
        if is_auto_mode {
            let error =
                Error::new(format!("EKS has not installed the CRDs of Auto Mode in cluster {cluster:?} yet"));
            return Err(error.transient_for(Error::PROPAGATION));
        }
        let or_auto_mode = if has_auto_mode { " For a pool of Auto Mode, set auto_mode = true." } else { "" };
        Err(Error::not_yet(format!("cluster {cluster:?} does not have Karpenter's CRDs yet"))
            .advise(format!(
                "Take node_role_name from eks_karpenter_install, so that the pool waits for it.{or_auto_mode}"
            ))
            .at("cluster_name"))
    }

    fn default_family(&self) -> AmiFamily {
        let known = self.class.schema["properties"]["amiFamily"]["enum"].as_array();
        let has_al2023 = known.is_some_and(|known| known.iter().any(|family| family == "AL2023"));
        if self.dialect == Dialect::V1 || has_al2023 { AmiFamily::Al2023 } else { AmiFamily::Al2 }
    }

    pub fn without_reserved(&self, mut tags: BTreeMap<String, String>) -> BTreeMap<String, String> {
        tags.retain(|key, _| !reserved_tags::is_reserved(self.dialect, key));
        tags.retain(|key, _| self.family != AUTO_MODE || !reserved_tags::is_reserved_by_eks(key));
        tags
    }

    /// The names of the pool's part and of the class's.
    pub fn part_names(&self) -> (&'static str, &'static str) {
        if self.family == PROVISIONERS {
            ("provisioner", "node_template")
        } else {
            ("node_pool", "node_class")
        }
    }
}

impl KarpenterNodepool {
    pub async fn specs(
        &self,
        aws: &Aws,
        target: &Target,
        placement: Placement,
        Deferrable { tags, hop_limit }: Deferrable,
    ) -> Result<Specs<'_>> {
        let instance_profile = match target.dialect {
            Dialect::Alpha => {
                let profiles = surroundings::instance_profiles_of(aws, &self.node_role_name).await?;
                profiles.into_iter().find(|name| !is_of_a_node_group(name))
            }
            _ => None,
        };
        let family = self.ami_family.unwrap_or_else(|| target.default_family());
        Ok(Specs {
            arguments: self,
            dialect: target.dialect,
            family,
            instance_profile,
            placement,
            tags,
            hop_limit,
        })
    }
}

/// EKS names such a profile `eks-UUID`, and deletes it with its group.
fn is_of_a_node_group(profile: &str) -> bool {
    let is_uuid = |id: &str| id.len() == 36 && id.chars().all(|each| each == '-' || each.is_ascii_hexdigit());
    profile.strip_prefix("eks-").is_some_and(is_uuid)
}
