//! Changes that a test makes to the account and its clusters from outside Terraform.

use std::{collections::BTreeSet, thread, time::Duration};

use base64::prelude::*;

use crate::{Conditions, Sandbox, aws::Membership, process::lock, text::Json};

impl Sandbox {
    /// Replaces the conditions in force.
    pub fn set_conditions(&self, conditions: Conditions) {
        *lock(&self.cloud.host.conditions.current) = conditions.clone();
        lock(&self.cloud.state).conditions = conditions;
    }

    /// Runs `meanwhile` with only [`Conditions::deletions_linger`] in force, and then clears all conditions.
    pub fn while_deletions_linger<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        self.set_conditions(Conditions { deletions_linger: true, ..Conditions::default() });
        let result = meanwhile();
        self.set_conditions(Conditions::default());
        result
    }

    /// Which conditions have affected which requests since the last call, such as `stale iam GetRole`. The first word
    /// is `stale`, `early` (too soon after a create), `paged`, `continued` (a later page), `truncated`, `expired` or
    /// `unanswered`.
    pub fn take_condition_hits(&self) -> BTreeSet<String> {
        std::mem::take(&mut lock(&self.cloud.host.conditions.hits))
    }

    /// Expires every session that STS has issued, and the cluster tokens that those sessions have signed.
    pub fn expire_sessions(&self) {
        self.cloud.expire_sessions();
    }

    /// Expires every cluster token that has been used.
    pub fn expire_cluster_tokens(&self) {
        // A token that is minted again within the same second is the same token.
        thread::sleep(Duration::from_secs(1));
        lock(&self.cloud.host.conditions.tokens).values_mut().for_each(|has_expired| *has_expired = true);
    }

    /// Kills the first cluster's API server, and starts another once `meanwhile` has returned.
    #[track_caller]
    pub fn restart_api_server(&self, meanwhile: impl FnOnce()) {
        let plane = lock(&self.cloud.state).clusters[0].plane.clone();
        plane.restart_api_server(meanwhile).expect("cannot restart the API server");
    }

    /// The newest image of an EKS `amiType` and a Kubernetes version, in the sandbox's region.
    #[track_caller]
    pub fn ami_id(&self, ami_type: &str, version: &str) -> String {
        let state = lock(&self.cloud.state);
        let found = state
            .images
            .all(&self.aws().scope)
            .find(|image| image.ami_type == ami_type && image.version == version);
        found.expect("there is no such image").id
    }

    /// Points every public AMI parameter at a new image. The old ones still launch.
    pub fn publish_newer_amis(&self) {
        lock(&self.cloud.state).images.generation += 1;
    }

    /// Lengthens each cluster's bundle of certificate authorities, as EKS does when it adds a successor.
    pub fn extend_certificate_authorities(&self) {
        for cluster in &mut lock(&self.cloud.state).clusters {
            let data = &mut cluster.record.body["certificateAuthority"]["data"];
            let bundle = BASE64_STANDARD.decode(data.text()).unwrap_or_default();
            *data = BASE64_STANDARD.encode(bundle.repeat(2)).into();
        }
    }

    /// Gives the cluster an upgrade insight with the status `ERROR` or `WARNING`.
    pub fn add_insight(&self, cluster: &str, version: &str, status: &str, reason: &str) {
        let insight = serde_json::json!({
            "id": "insight-1",
            "name": format!("Deprecated APIs removed in Kubernetes v{version}"),
            "category": "UPGRADE_READINESS",
            "kubernetesVersion": version,
            "insightStatus": {"status": status, "reason": reason},
        });
        let mut state = lock(&self.cloud.state);
        state
            .clusters
            .iter_mut()
            .filter(|it| it.name == cluster)
            .for_each(|it| it.insights.push(insight.clone()));
    }

    /// Makes an image private: EC2 no longer lists or launches it.
    pub fn withdraw_ami(&self, id: &str) {
        lock(&self.cloud.state).images.withdrawn.push(id.into());
    }

    /// The reason why each running instance that is not a node could not join its cluster. The real AWS does not report
    /// this.
    pub fn join_refusals(&self) -> Vec<String> {
        let state = lock(&self.cloud.state);
        let instances = state.groups.iter().flat_map(|group| group.active());
        let refusal = instances.filter_map(|instance| match &instance.membership {
            Membership::Refused { reason, .. } => Some(format!("{}: {reason}", instance.id)),
            _ => None,
        });
        refusal.collect()
    }
}
