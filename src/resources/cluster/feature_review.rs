//! Checks the optional features of a cluster against each other, the cluster and the provider's own access.

use std::collections::BTreeSet;

use eks_engine::{Error, Graph, OWNER_KEY, Result};
use eks_parts::access::Principal;
use eks_parts::cluster::live::LiveCluster;
use eks_parts::cluster::terms::{AuthenticationMode, EndpointAccess, KubernetesVersion};
use eks_parts::network::layout;

use super::arguments::{EksCluster, Tier};
use super::auto_mode;
use crate::lifecycle::{Context, Review};
use crate::resources::common::omissions::warn_of_omissions;

const OLDEST_WITH_SETTINGS: KubernetesVersion = KubernetesVersion { minor: 31 };

impl EksCluster {
    pub async fn review_features(
        &self,
        context: &Context,
        live: Option<&LiveCluster>,
        review: &mut Review,
    ) -> Result<()> {
        let prior = context.prior_arguments::<Self>().filter(|_| live.is_some());
        self.review_entries()?;
        self.review_settings(context, live)?;
        self.review_hybrid(context, live, review).await?;
        let Some((live, prior)) = live.zip(prior) else { return self.review_creation(context) };

        let role = self.place_auto_mode_role(&mut Graph::default(), context)?;
        // Of a cluster that was created elsewhere, an import manages no role and no rule that an apply could delete.
        let is_ours = !context.is_imported() || live.tags.contains_key(OWNER_KEY);
        let is_managed = prior.auto_mode.is_on() && (is_ours || prior.role.arn.is_none());
        let running = live.configuration.auto_mode.clone().unwrap_or_default();
        auto_mode::review(self.auto_mode.wanted(role.as_ref()).as_ref(), &running, is_managed, review)?;
        if !context.is_imported() || self.identity_provider.is_some() {
            self.review_identity_provider(&prior, review);
        }
        let omitted = &prior.features() - &self.features();
        match context.is_imported() {
            true if is_ours && omitted.contains("hybrid") => {
                let error =
                    Error::new("the imported cluster has hybrid nodes, which this apply would cut off");
                return Err(error
                    .advise("Set hybrid. You can remove it after the first apply.")
                    .at("hybrid"));
            }
            true => warn_of_omissions(omitted, review),
            false => self.review_changes(&prior, review),
        }
        Ok(())
    }

    /// The optional arguments that are set.
    fn features(&self) -> BTreeSet<&'static str> {
        let features = [
            ("auto_mode", self.auto_mode.enabled.is_some()),
            ("hybrid", self.hybrid.networks().is_some()),
            ("identity_provider", self.identity_provider.is_some()),
            ("upgrade_policy", self.upgrade_policy.is_some()),
            ("zonal_shift", self.zonal_shift.is_some()),
            ("control_plane_tier", self.control_plane_tier.is_some()),
            ("control_plane_settings", !self.control_plane_settings.values().is_empty()),
            ("log_kms_key_arn", self.log_kms_key_arn.is_some()),
            ("oidc_audiences", !self.oidc_audiences.is_empty()),
        ];
        features.into_iter().filter_map(|(name, is_set)| is_set.then_some(name)).collect()
    }

    fn review_entries(&self) -> Result<()> {
        let needing = [("auto_mode", self.auto_mode.is_on()), ("hybrid", self.hybrid.networks().is_some())];
        match needing.into_iter().find(|(_, is_on)| *is_on && self.mode() == AuthenticationMode::ConfigMap) {
            Some((attribute, _)) => {
                Err(Error::new("its nodes need access entries, which CONFIG_MAP does not have")
                    .advise("Set authentication_mode to API_AND_CONFIG_MAP or API.")
                    .at(attribute))
            }
            None => Ok(()),
        }
    }

    fn review_creation(&self, context: &Context) -> Result<()> {
        if self.auto_mode.is_on() && self.bootstrap_addons == Some(true) {
            let error = Error::new("EKS installs no default add-ons in a new cluster with Auto Mode");
            return Err(error
                .advise("Remove bootstrap_addons, and use eks_addon for other nodes.")
                .at("bootstrap_addons"));
        }
        let is_creator = |it: Principal| it.is(Principal::of_caller(&context.aws));
        if !self.creator_admin && context.aws.cluster_role().is_none_or(|role| is_creator(role.into())) {
            return Err(Error::new("the provider uses the cluster as its creator, so it would be locked out")
                .advise("Set kubernetes.role_arn in the provider block to another role, which becomes the administrator.")
                .at("creator_admin"));
        }
        Ok(())
    }

    fn review_changes(&self, prior: &Self, review: &mut Review) {
        if self.creator_admin != prior.creator_admin {
            let warning = "EKS reads this only when it creates a cluster, so nobody's access changes. To change the \
                           creator's access, import its access entry as an eks_access.";
            review.warn("creator_admin", warning);
        }
        if self.bootstrap_addons.is_some() && self.bootstrap_addons != prior.bootstrap_addons {
            let warning = "EKS reads this only when it creates a cluster, so no add-on is installed or removed. Use \
                           eks_addon for that.";
            review.warn("bootstrap_addons", warning);
        }
        if prior.hybrid.networks().is_some() && self.hybrid.networks().is_none() {
            review.warn("hybrid", "the hybrid nodes lose their role and their connection to the cluster");
        }
    }

    fn review_identity_provider(&self, prior: &Self, review: &mut Review) {
        let [old, new] = [prior, self].map(|it| it.identity_provider.as_ref().map(|it| it.settings()));
        if old.is_some() && old != new {
            let until = if new.is_some() {
                " until EKS has associated the new one, which can take half an hour"
            } else {
                ""
            };
            review.warn(
                "identity_provider",
                format!("the users of the identity provider lose their access{until}"),
            );
        }
    }

    fn review_settings(&self, context: &Context, live: Option<&LiveCluster>) -> Result<()> {
        let values = self.control_plane_settings.values();
        let version = live.map_or(self.version, |live| live.configuration.version);
        if !values.is_empty() && version.is_some_and(|version| version < OLDEST_WITH_SETTINGS) {
            let error = Error::new(format!("EKS has these settings from Kubernetes {OLDEST_WITH_SETTINGS}"));
            return Err(error.advise("Upgrade the cluster first.").at("control_plane_settings"));
        }
        let had_tier = context.applied_arguments::<Self>().is_some_and(|it| it.control_plane_tier.is_some());
        let kept = live.is_some_and(LiveCluster::is_provisioned) && !had_tier;
        match values
            .needing_tier()
            .filter(|_| !self.control_plane_tier.map_or(kept, |it| it != Tier::Standard))
        {
            Some(attribute) => Err(Error::new("needs a provisioned control plane")
                .advise("Set control_plane_tier to tier-xl or above, or remove this setting.")
                .at(attribute)),
            None => Ok(()),
        }
    }

    async fn review_hybrid(
        &self,
        context: &Context,
        live: Option<&LiveCluster>,
        review: &mut Review,
    ) -> Result<()> {
        let Some(wanted) = self.hybrid.networks() else { return Ok(()) };
        if live.is_some_and(|live| live.configuration.remote_networks.as_ref() == Some(&wanted)) {
            return Ok(());
        }
        let subnets =
            layout::subnets(&context.aws, &self.subnet_ids).await.map_err(|error| error.at("subnet_ids"))?;
        let subnets = subnets.into_iter().filter_map(|subnet| Some((subnet.cidr?, subnet.id)));
        for (range, owner) in
            subnets.chain(self.service_cidr.map(|it| (it.0, "the cluster's services".to_owned())))
        {
            if let Some(cidr) = self.hybrid.ranges().find(|cidr| cidr.overlaps(&range)) {
                let error = Error::new(format!("{cidr} overlaps {range} of {owner}"));
                return Err(error
                    .advise("Use ranges outside the VPC and the range of services.")
                    .at("hybrid"));
            }
        }
        if self.endpoint_access == EndpointAccess::Both {
            let warning =
                "with both endpoints, hybrid nodes resolve the public one and may fail to join; choose one";
            review.warn("endpoint_access", warning);
        }
        Ok(())
    }
}
