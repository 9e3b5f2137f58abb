//! Argument types for the names, ids and versions of objects in EKS and EC2.

use eks_parts::clients::ClusterName;
use eks_parts::cluster::terms::KubernetesVersion;

use crate::schema::{parsed, text};

parsed!(ClusterName, KubernetesVersion);

text! {
    pub struct VpcId = |id| check_id(id, "vpc");

    pub struct SubnetId = |id| check_id(id, "subnet");

    pub struct SecurityGroupId = |id| check_id(id, "sg");

    pub struct PrefixListId = |id| check_id(id, "pl");

    pub struct AmiId = |id| check_id(id, "ami");

    pub struct LaunchTemplateId = |id| check_id(id, "lt");

    pub struct SnapshotId = |id| check_id(id, "snap");

    pub struct VpcEndpointId = |id| check_id(id, "vpce");
}

pub fn check_id(id: &str, kind: &str) -> Result<(), String> {
    match id.strip_prefix(kind).and_then(|rest| rest.strip_prefix('-')) {
        Some(rest) if !rest.is_empty() && rest.bytes().all(|each| each.is_ascii_alphanumeric()) => Ok(()),
        _ => Err(format!("{id:?} is not an id of this kind; write it like \"{kind}-0123456789abcdef0\"")),
    }
}
