//! The outputs that Linux and Windows groups share.

use super::replacement;
use crate::resources::common::role::RoleChoice;
use crate::schema::{Later, outputs};

pub const GROUP: &str = "group";
pub const TEMPLATE: &str = "launch_template";
const IMAGE: [&str; 8] = [
    "kubernetes_version",
    "ami_id",
    "ami_type",
    "ami_release_version",
    "launch_template",
    "os_version",
    "edition",
    "track_latest_ami",
];

outputs! {
    pub struct Outputs {
        /// If omitted, a name is generated and kept until a change needs a new group.
        pub name: String => follows(replacement::identity()),
        /// If omitted, a new group gets the cluster's version, and keeps that version when the cluster is upgraded.
        pub kubernetes_version: Later<String> => stable(),
        /// The ARN of the nodes' role.
        pub node_role_arn: String => follows(["name"]).follows(RoleChoice::identity("node_role")).stable(),
        /// The name of the nodes' role.
        pub node_role_name: String => follows(["name"]).follows(RoleChoice::identity("node_role")).stable(),
        /// The name of the Auto Scaling group that contains the instances.
        pub autoscaling_group_name: Later<String> => follows(["name", "managed"]).stable_with(GROUP),
        /// The launch template's id. Null for an imported group that was created without a launch template.
        pub launch_template_id: Later<Option<String>> => follows(["launch_template.id"]).stable_with(TEMPLATE),
        /// The launch template's name.
        pub launch_template_name: Option<String> => follows(["name", "launch_template.id"]).stable(),
        /// The id of the AMI that the nodes run. Null if a managed group was switched, outside Terraform, to a release
        /// that is not the newest.
        pub resolved_ami_id: Later<Option<String>> => follows(IMAGE),
        /// EKS's release version of the AMI that the nodes run. Null if `ami_id` is set.
        pub release_version: Later<Option<String>> => follows(IMAGE),
        /// With `track_latest_ami`, the id of the newest AMI at the latest refresh. The next apply rolls the nodes to
        /// this AMI.
        pub latest_ami_id: Later<Option<String>> => follows(IMAGE),
        /// EKS's release version of the AMI in `latest_ami_id`.
        pub latest_release_version: Later<Option<String>> => follows(IMAGE),
    }
}
