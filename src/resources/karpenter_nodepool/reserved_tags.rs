//! The tags that Karpenter sets on an instance itself, and so refuses in a node class.

use super::specs::Dialect;

const CLUSTER_PREFIX: &str = "kubernetes.io/cluster";

/// Reserves only the keys that this API refuses, because removing a tag from a node class replaces its nodes.
pub fn is_reserved(dialect: Dialect, key: &str) -> bool {
    match key {
        "karpenter.sh/provisioner-name" | "karpenter.sh/managed-by" => dialect != Dialect::V1,
        "karpenter.sh/nodepool" | "karpenter.sh/nodeclaim" | "karpenter.k8s.aws/ec2nodeclass" => {
            dialect != Dialect::Alpha
        }
        "eks:eks-cluster-name" => dialect == Dialect::V1,
        _ => key.starts_with(CLUSTER_PREFIX),
    }
}

/// The keys that Auto Mode reserves besides those of Karpenter's v1.
pub fn is_reserved_by_eks(key: &str) -> bool {
    key.starts_with("eks:")
        || ["karpenter.sh/provisioner-name", "karpenter.sh/managed-by", "eks.amazonaws.com/nodeclass"]
            .contains(&key)
}
