//! `eks_access`: gives a role or a user access to a cluster, in the way that its authentication mode allows.

mod arguments;
mod blueprint;
mod import;
mod review;

use std::time::Duration;

pub use arguments::Access;
use async_trait::async_trait;
use blueprint::SHARED_ENTRY;
use eks_engine::{Graph, Result};
use eks_parts::DestroyOptions;
use eks_parts::access::{Principal, admin_entry, permission_set};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::cluster::terms::AuthenticationMode;
use eks_parts::inventory;
use eks_plugin::{Value, ValueExt};

use crate::lifecycle::{Blueprint, Candidate, Context, Found, ImportId, Imported, ResourceType, Review};

#[async_trait]
impl ResourceType for Access {
    const NAME: &str = "eks_access";
    const DESCRIPTION: &str =
        "Access to a cluster for an IAM role or user, through an access entry or aws-auth.";
    const TIMEOUT: Duration = Duration::from_secs(10 * 60);

    type Outputs = ();
    type Design = Principal;

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let (mut graph, principal) = (Graph::default(), self.principal(context).await?);
        if context.aws.cluster(&self.cluster_name).await?.authentication_mode == AuthenticationMode::ConfigMap
        {
            self.place_row(&mut graph, context, &principal);
        } else if self.shares_entry(context, &principal).await? {
            let entry = admin_entry(&context.aws, &self.cluster_name, principal.clone());
            graph.add(SHARED_ENTRY, entry.relied_on(context.is_new())).keeps_resource();
        } else {
            self.place_entry(&mut graph, context, &principal);
        }
        Ok(Blueprint::new(format!("{}/{principal}", self.cluster_name), graph, principal, || ()))
    }

    async fn review(&self, context: &Context, principal: &Principal, review: &mut Review) -> Result<()> {
        if !context.changing {
            return Ok(());
        }
        match context.aws.cluster(&self.cluster_name).await?.authentication_mode {
            AuthenticationMode::ConfigMap => self.review_row()?,
            _ => self.review_entry(context, principal).await?,
        }
        self.warn_of_lost_access(context, principal, review);
        self.review_lockout(context, principal, review)
    }

    /// Naming the same role in the other way replaces nothing.
    fn also_replacing(old: &Value, new: &Value) -> Vec<&'static str> {
        let listed = old.at("id").as_str().and_then(|id| Some(id.split_once('/')?.1));
        let current = old.at("principal_arn").as_str().or(listed);
        let of_current = old.at("permission_set").as_str().or(current.and_then(permission_set::of_role));
        let changes = |(name, kept): &(&str, Option<&str>)| {
            !new.at(name).is_null() && (kept.is_none() || new.at(name).as_str() != *kept)
        };
        [("principal_arn", current), ("permission_set", of_current)]
            .iter()
            .filter(|it| changes(it))
            .map(|it| it.0)
            .collect()
    }

    fn destroy_options(&self, _: &Context) -> DestroyOptions {
        DestroyOptions { allow_lockout: self.allow_lockout, ..DestroyOptions::default() }
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, earlier: &[Found]) -> Result<Vec<Candidate>> {
        // The resource that names a role, such as a node group, also gives that role its access.
        let mut principals = inventory::principals(aws, cluster).await?;
        principals.retain(|principal| {
            let has_it =
                |found: &Found| found.type_name != "eks_irsa_role" && found.mentions(&principal.to_string());
            !principal.is_service_linked() && !earlier.iter().any(has_it)
        });
        Ok(Candidate::named("access of", &cluster.name, principals.iter().map(ToString::to_string)))
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        import::discover(aws, id).await
    }
}
