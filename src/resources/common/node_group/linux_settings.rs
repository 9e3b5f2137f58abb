//! The arguments that change how a Linux node starts.

use eks_parts::nodes::image::Family;
use strip_bom::StripBom;

use super::user_data::bottlerocket::BottlerocketSettings;
use super::user_data::node_config::NodeConfig;
use crate::schema::{Between, Problems, arguments, parsed, text};

parsed!(BottlerocketSettings, NodeConfig);

arguments! {
    pub struct LinuxSettings {
        /// A script that runs once on Amazon Linux, before the node joins the cluster. If the script fails, the node
        /// does not join. Changing it rolls the nodes.
        pub pre_bootstrap: Option<Script>,
        /// A script that runs once on Amazon Linux, after the kubelet has started. Changing it rolls the nodes.
        pub post_bootstrap: Option<Script>,
        /// A `NodeConfig` for Amazon Linux, or only its `spec`, as YAML or JSON. It is merged into the configuration
        /// that joins the node to the cluster. Changing it rolls the nodes.
        pub node_config: Option<NodeConfig>,
        /// Bottlerocket's settings, as TOML. They are merged into the settings that join the node to the cluster.
        /// Changing them rolls the nodes.
        pub bottlerocket_settings: Option<BottlerocketSettings>,
        /// The most pods that a node runs. Defaults to what the instance type's addresses allow. Changing it rolls the
        /// nodes.
        pub max_pods: Option<Between<1, 10_000>>,
    }
}

text! {
    pub struct Script = |text| {
        let start = text.strip_bom().trim_start().to_ascii_lowercase();
        match ["mime-version:", "content-type:", "#cloud-config"].iter().any(|sign| start.starts_with(sign)) {
            true => Err("is a document for cloud-init, and not a script; give only the script's own text".to_owned()),
            false => Ok(()),
        }
    };
}

impl LinuxSettings {
    /// Each attribute that is set, with a text that changes whenever its meaning does.
    pub fn texts(&self) -> Vec<(&'static str, String)> {
        let texts = [
            ("pre_bootstrap", self.pre_bootstrap.as_ref().map(Script::executable)),
            ("post_bootstrap", self.post_bootstrap.as_ref().map(Script::executable)),
            ("node_config", self.node_config.as_ref().map(NodeConfig::canonical)),
            (
                "bottlerocket_settings",
                self.bottlerocket_settings.as_ref().map(BottlerocketSettings::canonical),
            ),
            ("max_pods", self.max_pods().map(|count| count.to_string())),
        ];
        texts.into_iter().filter_map(|(attribute, text)| Some((attribute, text?))).collect()
    }

    pub fn max_pods(&self) -> Option<i32> {
        self.max_pods.map(|count| count.0)
    }

    /// Each argument that the operating system would ignore, with the remedy.
    pub fn misfits(&self, family: Family) -> Vec<(&'static str, &'static str)> {
        let given = self.texts().into_iter().filter(|(_, text)| !text.is_empty());
        let misfits = given.filter_map(|(attribute, _)| match (attribute, family) {
            ("max_pods", _) | ("bottlerocket_settings", Family::Bottlerocket) => None,
            ("bottlerocket_settings", _) => Some((
                attribute,
                "is for Bottlerocket; set ami_type to one of its images, or use node_config",
            )),
            (_, Family::Bottlerocket) => Some((
                attribute,
                "is for Amazon Linux; use bottlerocket_settings, which can also run a bootstrap container",
            )),
            _ => None,
        });
        misfits.collect()
    }

    pub fn rules_for(&self, family: Family, problems: &mut Problems) {
        self.misfits(family).into_iter().for_each(|(attribute, why)| problems.refuse(attribute, why));
        let config = self.node_config.as_ref();
        let is_set_twice = config.is_some_and(NodeConfig::sets_max_pods)
            || self.bottlerocket_settings.as_ref().is_some_and(BottlerocketSettings::sets_max_pods);
        if self.max_pods.is_some() && is_set_twice {
            problems.refuse("max_pods", "is also in node_config or bottlerocket_settings; keep one of them");
        }
        for warning in config.map(NodeConfig::unknown_keys).unwrap_or_default() {
            problems.warn("node_config", warning);
        }
    }
}

impl Script {
    /// The script as Linux can run it, however its file was saved. It is empty if there is nothing to run.
    pub fn executable(&self) -> String {
        let text = self.strip_bom().trim_start().replace("\r\n", "\n");
        if text.is_empty() || text.starts_with("#!") { text } else { format!("#!/bin/bash\n{text}") }
    }
}
