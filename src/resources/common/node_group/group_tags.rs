//! The tags that the provider adds to a group's Auto Scaling group, including those for the cluster autoscaler.

use std::collections::BTreeMap;

use eks_parts::added_tags::{AddedTags, Tagged};
use eks_parts::nodes::auto_scaling_group::NODE_TEMPLATE;
use eks_parts::nodes::hardware::Efa;

use super::arguments::{GROUP_TAGS, Group};
use super::nodes::Nodes;
use crate::lifecycle::Context;

const LONGEST_KEY: usize = 128;
/// EKS sets the tags with these prefixes on a managed group, apart from those under [`NODE_TEMPLATE`].
const SET_BY_EKS: [&str; 3] = ["eks:", "kubernetes.io/cluster/", "k8s.io/cluster-autoscaler/"];

impl Nodes<'_> {
    /// `name` is that of the managed group, or else of the Auto Scaling group. `None` if there is nothing to add.
    pub(super) fn group_tags(&self, context: &Context, name: String, efa: Option<Efa>) -> Option<AddedTags> {
        let (cluster, is_listed) =
            (&*self.group.cluster_name, context.prior_parts().contains_key(GROUP_TAGS));
        let begins = context.changing && !context.is_imported();
        let own = context.tags.clone().into_map();
        let mut hints = if self.group.sizes().min == 0 { self.node_template(efa) } else { BTreeMap::new() };
        let (object, tags) = if self.managed {
            hints.retain(|key, _| !own.contains_key(key));
            let is_eks = |key: &str| {
                SET_BY_EKS.iter().any(|it| key.starts_with(it)) && !key.starts_with(NODE_TEMPLATE)
            };
            (
                Tagged::ManagedGroup { cluster: cluster.to_owned(), name },
                context.tags.with(hints).leaving_out(is_eks),
            )
        } else {
            // These tags hand the group to the autoscaler. A group that exists is neither handed over nor taken back
            // unasked.
            let had_no_minimum = context.prior_arguments::<Group>().is_some_and(|it| it.sizes().min == 0);
            if !is_listed && (hints.is_empty() || had_no_minimum) {
                return None;
            }
            hints.insert("k8s.io/cluster-autoscaler/enabled".to_owned(), "true".to_owned());
            hints.insert(format!("k8s.io/cluster-autoscaler/{cluster}"), "owned".to_owned());
            (
                Tagged::AutoScalingGroup { name },
                context.tags.with(hints).leaving_out(|key| own.contains_key(key)),
            )
        };
        let is_wanted = !tags.clone().into_map().is_empty() && (context.changing || is_listed);
        let spared = own.into_keys().filter(|_| !self.managed).collect();
        is_wanted.then(|| AddedTags::new(&context.aws, object, tags, begins).sparing(spared))
    }

    /// What the autoscaler would otherwise learn from a running node.
    fn node_template(&self, efa: Option<Efa>) -> BTreeMap<String, String> {
        let labels = self.group.labels.iter().map(|(key, value)| (format!("label/{key}"), value.to_string()));
        let taints = self.group.node_taints().into_iter().map(|taint| {
            (format!("taint/{}", taint.key), format!("{}:{}", taint.value.unwrap_or_default(), taint.effect))
        });
        let volumes = self.given.map_or_else(|| self.volumes(), |given| given.launch.volumes.clone());
        let disk = volumes.get(self.ami_type.family.disk_device()).and_then(|volume| volume.size_gib);
        let facts = [
            ("resources/ephemeral-storage", disk.map(|size| format!("{size}Gi"))),
            ("resources/vpc.amazonaws.com/efa", efa.map(|it| (it.last_card - it.first_card + 1).to_string())),
            ("label/kubernetes.io/os", self.is_windows().then(|| "windows".to_owned())),
            // Every Windows pod requests one address. A t3.medium has five, and a running node corrects that guess.
            ("resources/vpc.amazonaws.com/PrivateIPv4Address", self.is_windows().then(|| "5".to_owned())),
        ];
        let facts = facts.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let all =
            facts.chain(labels).chain(taints).map(|(key, value)| (format!("{NODE_TEMPLATE}{key}"), value));
        all.filter(|(key, _)| key.len() <= LONGEST_KEY).collect()
    }
}
