//! A cluster and the EKS objects that belong to it.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use serde_json::{Value, json};
use tokio::task::AbortHandle;

use super::{
    addon_software,
    record::{Record, invalid, require, without_keys},
    update::Updates,
};
use crate::{
    aws::{Aws, AwsResult, Scope, ec2},
    kube::{self, ControlPlane},
    text::Json,
};

pub struct Cluster {
    pub scope: Scope,
    pub name: String,
    pub record: Record,
    pub plane: Arc<ControlPlane>,
    pub identity_webhook: Arc<kube::IdentityWebhook>,
    pub(super) endpoint: AbortHandle,
    /// The principal that created the cluster. It is an administrator without any mapping until access entries are
    /// enabled.
    pub creator: Option<String>,
    pub entries: BTreeMap<String, Entry>,
    /// The access entries that EKS created itself for the roles of nodes and capabilities.
    pub own_entries: Vec<String>,
    pub associations: BTreeMap<String, Record>,
    pub nodegroups: BTreeMap<String, Nodegroup>,
    pub addons: BTreeMap<String, Addon>,
    pub fargate_profiles: BTreeMap<String, Record>,
    pub capabilities: BTreeMap<String, Record>,
    pub identity_provider: Option<Record>,
    /// The configuration of Auto Mode whose objects are in the cluster, or null.
    pub installed_compute: Value,
    /// The summaries of upgrade insights. Only a test adds any.
    pub insights: Vec<Value>,
    pub updates: Updates,
    /// The version that a rollback may return to.
    pub previous_version: Option<String>,
}

/// An access entry.
pub struct Entry {
    pub record: Record,
    /// A principal that is created again with the same ARN has a different id, so the entry does not apply to it.
    pub principal_id: String,
    pub policies: BTreeMap<String, Value>,
}

pub struct Nodegroup {
    pub record: Record,
    pub group_name: String,
    pub image_id: String,
    /// The image and the `force` flag of the version update in progress.
    pub target: Option<(String, bool)>,
    pub draining_since: Option<Instant>,
}

pub struct Addon {
    pub record: Record,
    pub overwrite: bool,
    pub preserve: bool,
    pub written: Instant,
}

impl Cluster {
    pub fn is(&self, scope: &Scope, name: &str) -> bool {
        self.scope == *scope && self.name == name
    }

    pub fn mode(&self) -> &str {
        self.record.body["accessConfig"]["authenticationMode"].text()
    }

    pub fn has_access_entries(&self) -> bool {
        self.mode() != "CONFIG_MAP"
    }

    pub fn reads_aws_auth(&self) -> bool {
        self.mode() != "API"
    }

    pub fn has_auto_mode(&self) -> bool {
        self.record.body["computeConfig"]["enabled"].is_true()
    }

    pub fn version(&self) -> &str {
        self.record.body["version"].text()
    }

    pub fn vpc_id(&self) -> &str {
        self.record.body["resourcesVpcConfig"]["vpcId"].text()
    }

    /// The answer to `DescribeCluster`. A cluster has no endpoint and no issuer until it is active.
    pub fn description(&self) -> Value {
        let hidden = if self.record.status() == "CREATING" {
            json!(["endpoint", "certificateAuthority", "identity"])
        } else {
            Value::Null
        };
        json!({"cluster": without_keys(&self.record.body, &hidden)})
    }

    pub fn check_subnets(&self, aws: &Aws, ids: &Value) -> AwsResult<()> {
        let subnets = ec2::subnets(aws, &ids.texts()).map_err(invalid)?;
        let belong = !subnets.is_empty() && subnets.iter().all(|subnet| subnet["vpcId"] == self.vpc_id());
        require(belong, format!("Subnets specified must belong to the VPC: {}", self.vpc_id()))
    }

    /// Whether EKS has, or is about to have, something to write into the cluster.
    pub fn needs_control_plane(&self) -> bool {
        let maps_roles =
            self.reads_aws_auth() && !(self.nodegroups.is_empty() && self.fargate_profiles.is_empty());
        maps_roles
            || self.has_auto_mode()
            || self.addons.keys().any(|name| addon_software::has_workload(name))
    }

    /// The cluster's own record and those of its objects, each with a few words that name it.
    pub fn records(&mut self) -> Vec<(String, &mut Record)> {
        let mut records = vec![("cluster".to_owned(), &mut self.record)];
        records.extend(
            self.entries.iter_mut().map(|(arn, entry)| (format!("access entry {arn}"), &mut entry.record)),
        );
        records
            .extend(self.associations.iter_mut().map(|(id, record)| (format!("association {id}"), record)));
        records.extend(
            self.nodegroups.iter_mut().map(|(name, group)| (format!("node group {name}"), &mut group.record)),
        );
        records
            .extend(self.addons.iter_mut().map(|(name, addon)| (format!("addon {name}"), &mut addon.record)));
        records.extend(
            self.fargate_profiles
                .iter_mut()
                .map(|(name, record)| (format!("fargate profile {name}"), record)),
        );
        records.extend(
            self.capabilities.iter_mut().map(|(name, record)| (format!("capability {name}"), record)),
        );
        records
            .extend(self.identity_provider.iter_mut().map(|record| ("identity provider".to_owned(), record)));
        records
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.endpoint.abort();
        self.plane.stop();
    }
}
