//! The arguments and outputs of `eks_helm_release`.

use std::collections::{BTreeMap, BTreeSet};

use eks_helm::{Repository, Source};
use eks_parts::clients::ClusterName;
use eks_parts::workload::release;

use crate::resources::common::chart::{
    ChartName, Installed, Namespace, ReleaseArguments, ReleaseName, ServiceAccountName, VersionRange,
};
use crate::resources::common::role::RoleWithPresets;
use crate::schema::{Draft, Flat, Problems, arguments, outputs};

arguments! {
    pub struct HelmRelease {
        /// The name of the cluster to install the release in.
        pub cluster_name: ClusterName => replaces().in_cluster(),
        /// The name of the Helm release.
        pub name: ReleaseName => replaces(),
        /// The namespace of the Helm release.
        pub namespace: Namespace => default("default").replaces(),
        /// The Helm chart to install.
        pub chart: Chart => required(),
        pub release_arguments: Flat<ReleaseArguments>,
        /// IAM roles, by the name of a service account that the chart creates in the release's namespace.
        pub roles: BTreeMap<ServiceAccountName, RoleWithPresets>,
    }
    rules: HelmRelease::rules
}

arguments! {
    pub struct Chart {
        /// Where the chart comes from: an `oci://` registry, an `https://` repository or a local directory. `http://`
        /// works only for a loopback address. The provider logs in to a private ECR registry automatically.
        /// Helm does not record it, so an imported release may omit it until its chart or its values change.
        pub repository: Option<Repository>,
        /// The chart's name.
        pub name: ChartName,
        /// The chart's version, or a range in Helm's notation such as `"~1.2"`. The installed version is kept as long
        /// as it fits. If omitted, the newest version is installed and then kept.
        pub version: Option<VersionRange> => mirrors(release::VERSION),
        /// The user name for the repository. Set the password in `chart_password` or `chart_password_wo`.
        pub username: Option<String>,
        /// Whether to skip the CRDs in the chart's `crds/` directory.
        pub skip_crds: bool,
    }
}

outputs! {
    pub struct Outputs {
        /// The ARN of each role in `roles`, by the name of its service account.
        pub role_arns: BTreeMap<String, String> => follows(["roles"]).stable(),
        pub installed: Flat<Installed>,
    }
}

impl HelmRelease {
    fn rules(draft: &Draft<Self>, problems: &mut Problems) {
        if let Some(arguments) = &draft.release_arguments {
            arguments.check_login(draft.chart.as_ref().map(|chart| &chart.username), problems);
        }
        let mut taken = BTreeSet::new();
        let mut names = draft.roles.iter().flatten().filter_map(|(_, role)| role.choice.own.name.as_ref());
        if let Some(name) = names.find(|name| !taken.insert(name.to_lowercase())) {
            let why = format!(
                "two roles have the name {name}. To share a role, create it with eks_irsa_role and set arn in both"
            );
            problems.refuse("roles", why);
        }
    }

    pub fn source(&self) -> Source {
        Source {
            repository: self.chart.repository.clone().unwrap_or_default(),
            name: self.chart.name.to_string(),
            version: self.chart.version.as_ref().map(ToString::to_string),
            credentials: self.release_arguments.login(&self.chart.username),
        }
    }
}
