//! Finds the arguments of a running Karpenter. Its values name its queue, and the queue leads to the rules. Its role or
//! its node classes name the nodes' role.

use eks_engine::{Claim, Error, Remote, Result};
use eks_parts::FromReference;
use eks_parts::access::entry::EntryAt;
use eks_parts::access::{NodeKind, serves_managed_group};
use eks_parts::clients::Aws;
use eks_parts::iam::role::{LiveRole, RoleAt};
use eks_parts::karpenter::api::{DISCOVERY_TAG, FAMILIES, NODE_POOLS};
use eks_parts::karpenter::passing::Passing;
use eks_parts::karpenter::queue::QueueAt;
use eks_parts::karpenter::{event_rule, surroundings};
use eks_parts::nodes::instance_profile::InstanceProfileAt;
use eks_parts::workload::release::ReleaseAt;
use eks_policy::RoleArn;
use eks_policy::limits::ROLE_NAME_LENGTH;

use super::arguments::{CrdChart, KarpenterInstall, Outputs, QUEUE_NAME_LENGTH};
use super::blueprint::{PROFILE_NAME_LENGTH, PROFILE_PART, node_kind};
use super::interruption::RULE_PART;
use super::versions::{self, AWS_KEYS, INSTANCE_PROFILE_KEY, KEYS, Row};
use crate::lifecycle::{ImportId, Imported};
use crate::resources::common::chart::catalog::KARPENTER;
use crate::resources::common::chart::{ImportedInstallation, ReleaseImport};
use crate::resources::common::naming::Naming;
use crate::resources::common::node_role::has_cni_policy;
use crate::resources::common::role;
use crate::schema::Stored;

/// The policies that the provider attaches to every node role.
const NODE_POLICIES: [&str; 3] =
    ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy"];

struct Import<'a> {
    aws: &'a Aws,
    found: ReleaseImport,
    arguments: Stored<KarpenterInstall>,
    naming: Naming,
    row: &'static Row,
}

pub async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<KarpenterInstall>> {
    let found = ReleaseImport::release(aws, id, &KARPENTER).await?;
    let version = &found.record.chart_version;
    let version = versions::parse(version).ok_or_else(|| {
        Error::new(format!("the release's version, {version:?}, is not a version of Karpenter"))
    })?;
    let naming = Naming::new(&aws.account().region, &found.cluster.name)
        .and([&found.record.namespace, &found.record.name]);
    let mut import = Import { aws, found, arguments: Default::default(), naming, row: Row::of(&version) };

    import.cluster();
    import.arguments.controller_role = import.found.role().await?;
    import.queue().await?;
    import.node_role().await?;
    import.crds().await?;
    import.discovery().await?;
    let ImportedInstallation { cluster_name, installation, parts, policy_documents } = import.found.finish();
    Ok(Imported {
        parts,
        outputs: Stored::<Outputs> { policy_documents, ..Default::default() },
        ..Imported::new(Stored::<KarpenterInstall> { cluster_name, installation, ..import.arguments })
    })
}

impl Import<'_> {
    fn text(&self, pointer: &str) -> Option<String> {
        self.found.values.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn cluster(&mut self) {
        let (keys, cluster) = (&self.row.era.keys, self.found.cluster.clone());
        self.found.take_if(keys.cluster_name, &*cluster.name);
        if let Some(endpoint) = self.text(keys.cluster_endpoint) {
            self.found.take(keys.cluster_endpoint);
            self.arguments.cluster_endpoint = Some(endpoint).filter(|it| *it != cluster.endpoint);
        }
    }

    /// The queue comes with the rules that send Karpenter's events to it and nowhere else.
    async fn queue(&mut self) -> Result<()> {
        // Karpenter 0.32 reads both keys, and the old key takes precedence.
        let old = self.text(AWS_KEYS.queue).filter(|_| self.row.era.has_provisioners);
        let Some(name) = old.or_else(|| self.text(KEYS.queue)) else {
            self.arguments.interruption_queue.enabled = Some(false);
            return Ok(());
        };
        self.found.take_if(self.row.era.keys.queue, &*name);
        if name != self.naming.labelled("karpenter", QUEUE_NAME_LENGTH) {
            self.arguments.interruption_queue.name = Some(name.clone());
        }
        let Some(queue) = QueueAt::from_reference(self.aws, &self.aws.account().arn("sqs", name)) else {
            return Ok(());
        };
        for rule in event_rule::feeding(self.aws, &queue.arn).await? {
            let Some(live) = rule.observe().await?.filter(|live| live.targets.len() == 1) else { continue };
            if let Some(event) = self.row.events().iter().find(|event| event.pattern() == live.pattern) {
                self.found.parts.insert(format!("{RULE_PART}{}", event.label), rule.reference());
            }
        }
        Ok(())
    }

    async fn node_role(&mut self) -> Result<()> {
        let (mut names, mut profile) = (self.passed_roles().await?, None);
        if let Some(name) = self.text(INSTANCE_PROFILE_KEY).filter(|_| self.row.era.has_provisioners)
            && let Some(role) = surroundings::role_in(self.aws, &name).await?
        {
            names.insert(0, role);
            profile = Some(InstanceProfileAt { aws: self.aws.clone(), name });
        }
        let classes = NODE_POOLS.class.objects(self.aws, &self.found.cluster.name, "").await?;
        names.extend(classes.iter().filter_map(|it| Some(it.spec()["role"].as_str()?.to_owned())));
        names.extend([false, true].map(|has_windows| self.generated_name(has_windows)));

        for arn in names.iter().filter_map(|name| RoleArn::new(self.aws.account(), "/", name).ok()) {
            if let Some(live) = (RoleAt { aws: self.aws.clone(), arn }).observe().await? {
                return self.adopt_node_role(&live, profile).await;
            }
        }
        Ok(())
    }

    fn generated_name(&self, has_windows: bool) -> String {
        self.naming.and(["/"]).labelled(node_kind(has_windows).1, ROLE_NAME_LENGTH)
    }

    /// The names of the roles that the controller may give to instances.
    async fn passed_roles(&self) -> Result<Vec<String>> {
        let role = &self.arguments.controller_role;
        let path = role.own.path.as_deref().unwrap_or("/");
        let generated = self.naming.and([path]).labelled(&KARPENTER.role_label, ROLE_NAME_LENGTH);
        let brought = role.arn.as_ref().and_then(|arn| arn.rsplit('/').next());
        let name = brought.or(role.own.name.as_deref()).unwrap_or(&generated);
        let Ok(arn) = RoleArn::new(self.aws.account(), "/", name) else { return Ok(Vec::new()) };
        let Some(live) = (RoleAt { aws: self.aws.clone(), arn }).observe().await? else {
            return Ok(Vec::new());
        };
        Ok(Passing::of(self.aws, &live).await?.named_roles())
    }

    /// The resource does not own a role that is also in another instance profile than Karpenter's, because other
    /// instances use it.
    async fn adopt_node_role(&mut self, live: &LiveRole, profile: Option<InstanceProfileAt>) -> Result<()> {
        let Ok(arn) = live.arn.parse::<RoleArn>() else { return Ok(()) };
        let cluster = self.found.cluster.clone();
        let at = EntryAt::new(self.aws, &cluster.name, (&arn).into());
        let entry = at.read().await?;
        let has_windows = entry.is_some_and(|entry| entry.mapping.kind == NodeKind::Windows.entry_type());
        self.arguments.windows_nodes = Some(has_windows);

        let profiles = surroundings::instance_profiles_of(self.aws, arn.name()).await?;
        let is_karpenters = |name: &String| {
            name.starts_with(&format!("{}_", cluster.name))
                || profile.as_ref().is_some_and(|it| it.name == *name)
        };
        let is_ours = match Claim::from_tags(&live.tags) {
            Claim::Owned(None) => profiles.iter().all(is_karpenters) && !serves_managed_group(&at).await?,
            claim => claim.has_owner_of(&Claim::from_tags(&self.found.record.labels)),
        };
        let generated = self.naming.labelled("karpenter", PROFILE_NAME_LENGTH);
        if let Some(profile) = profile.filter(|profile| is_ours || profile.name == generated) {
            self.found.take(INSTANCE_PROFILE_KEY);
            self.found.parts.insert(PROFILE_PART.to_owned(), profile.reference());
        }

        let own_policy = format!("{}-permissions", arn.name());
        let is_added = |policy: &&String| {
            policy.rsplit('/').next().is_some_and(|name| name != own_policy && !NODE_POLICIES.contains(&name))
        };
        let named = role::import::named(&arn, &self.naming, node_kind(has_windows).1);
        self.arguments.node_role.choice = match is_ours {
            true => role::import::with_grants(named, live, live.attached.iter().filter(is_added)),
            false => role::import::brought(&live.arn),
        };
        self.arguments.node_role.cni_policy = is_ours.then(|| has_cni_policy(&cluster, &arn, &live.attached));
        Ok(())
    }

    async fn crds(&mut self) -> Result<()> {
        let (record, cluster) = (&self.found.record, &self.found.cluster.name);
        let mut release = None;
        for family in FAMILIES {
            release =
                release.or(family.class.served_now(self.aws, cluster).await?.and_then(|crd| crd.release));
        }
        let crds = match release
            .filter(|(namespace, name)| (namespace, name) != (&record.namespace, &record.name))
        {
            Some((namespace, name)) => ReleaseAt::new(self.aws, cluster, &namespace, &name).record().await?,
            None => None,
        };
        self.arguments.crd_chart = match crds {
            Some(crds) => Stored::<CrdChart> {
                name: Some(crds.chart_name),
                version: Some(crds.chart_version).filter(|version| *version != record.chart_version),
                release_name: Some(crds.name),
                namespace: Some(crds.namespace).filter(|namespace| *namespace != record.namespace),
                ..Default::default()
            },
            None => Stored::<CrdChart> { enabled: Some(false), ..Default::default() },
        };
        Ok(())
    }

    /// Imports exactly the tagged ids, because tagging one more security group would make Karpenter replace every node.
    async fn discovery(&mut self) -> Result<()> {
        let ids = surroundings::tagged(self.aws, DISCOVERY_TAG, &self.found.cluster.name).await?;
        let of = |prefix: &str| Vec::from_iter(ids.iter().filter(|id| id.starts_with(prefix)).cloned());
        let usual = Vec::from_iter(self.found.cluster.security_group_id.clone());
        self.arguments.discovery.subnet_ids = Some(of("subnet-"));
        self.arguments.discovery.security_group_ids = Some(of("sg-")).filter(|ids| *ids != usual);
        Ok(())
    }
}
