//! `eks_capability`: Argo CD, ACK or kro, run by EKS outside the cluster.

mod arguments;

use std::time::Duration;

pub use arguments::EksCapability;
use arguments::{CAPABILITY, Configuration, Outputs};
use async_trait::async_trait;
use eks_engine::{Error, Graph, Remote, Result};
use eks_parts::access::admin_entry;
use eks_parts::capability::{self, Capability, CapabilityAt};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::cluster::terms::AuthenticationMode;
use eks_parts::inventory;
use eks_plugin::{Value, ValueExt};
use eks_policy::{Account, Document, Principal, Statement};

use crate::lifecycle::{
    Blueprint, Candidate, Context, Found, ImportId, Imported, Predecessor, ResourceType, Review,
};
use crate::resources::common::naming::Naming;
use crate::resources::common::predecessors;
use crate::resources::common::role::{self, PlacedRole, PriorRole, RoleNeeds, RoleWithPresets};
use crate::schema::Stored;

fn naming(account: &Account, cluster: &str, name: &str) -> (Naming, String) {
    (Naming::new(&account.region, cluster), format!("capability-{name}"))
}

impl EksCapability {
    fn place_role(&self, graph: &mut Graph, context: &Context) -> Result<PlacedRole> {
        let account = context.aws.account();
        let (naming, label) = naming(account, &self.cluster_name, &self.name);
        let trust = Statement::allow(["sts:AssumeRole", "sts:TagSession"])
            .principals(Principal::Service, [account.partition.service_principal("capabilities.eks")]);
        let former =
            context.prior_arguments::<Self>().map(|prior| prior.role.presets.managed_policies(account));
        let needs = RoleNeeds {
            attribute: "role",
            prior: PriorRole::new(context.prior::<Self>().role.choice, context.prior::<Outputs>().role_arn),
            naming: &naming,
            label: &label,
            purpose: format!("the {} capability of EKS cluster {}", self.r#type, self.cluster_name),
            trust: Document::new([trust]),
            statements: self.role.presets.statements(account, "role.presets")?,
            attached: self.role.presets.managed_policies(account),
            detached: former.unwrap_or_default(),
        };
        self.role.choice.place(graph, context, needs)
    }
}

#[async_trait]
impl ResourceType for EksCapability {
    const NAME: &str = "eks_capability";
    const DESCRIPTION: &str =
        "Argo CD, AWS Controllers for Kubernetes (ACK) or kro, run by EKS, with its role.";
    const TIMEOUT: Duration = Duration::from_secs(40 * 60);
    const PREDECESSORS: &[Predecessor] = &[predecessors::CAPABILITY];

    type Outputs = Outputs;
    type Design = ();

    async fn blueprint(&self, context: &Context) -> Result<Blueprint<Self>> {
        let (aws, mut graph) = (&context.aws, Graph::default());
        let cluster = aws.cluster(&self.cluster_name).await?;
        let role = self.place_role(&mut graph, context)?;
        let capability = Capability {
            at: CapabilityAt { aws: aws.clone(), cluster: cluster.name.clone(), name: self.name.to_string() },
            kind: self.r#type.to_string(),
            role_arn: role.arn.to_string(),
            configuration: self.wanted(),
            tags: context.tags.mirrored(),
        };
        let placed = graph.add(CAPABILITY, capability).after(role.part).mirrors("");
        let (capability, seen) = (placed.id(), placed.seen());
        if self.cluster_admin {
            graph.add("cluster_admin", admin_entry(aws, &cluster.name, &role.arn)).after([capability]);
        }
        Ok(Blueprint::new(format!("{}/{}", cluster.name, self.name), graph, (), move || Outputs {
            arn: seen.get().map(|live| live.arn.clone()).into(),
            role_arn: role.arn.to_string(),
            server_url: seen.get().map(|live| live.server_url.clone()).into(),
        }))
    }

    async fn review(&self, context: &Context, _: &(), _: &mut Review) -> Result<()> {
        if !context.changing || context.prior_parts().contains_key(CAPABILITY) {
            return Ok(());
        }
        if context.aws.cluster(&self.cluster_name).await?.authentication_mode == AuthenticationMode::ConfigMap
        {
            let error =
                Error::not_yet("a capability needs an access entry, and the cluster's mode is CONFIG_MAP");
            return Err(error.advise("Change its mode to API_AND_CONFIG_MAP.").at("cluster_name"));
        }
        let is_other = |name: &String| {
            let replaced = context.predecessor_parts().remove(CAPABILITY).unwrap_or_default();
            *name != *self.name && !replaced.ends_with(&format!("/{name}"))
        };
        match capability::name_of_type(&context.aws, &self.cluster_name, &self.r#type.to_string())
            .await?
            .filter(is_other)
        {
            Some(other) => Err(Error::not_yet(format!(
                "the cluster already has the {} capability {other:?}",
                self.r#type
            ))
            .advise(format!("Import \"{}/{other}\", or delete it.", self.cluster_name))
            .at("type")),
            None => Ok(()),
        }
    }

    /// An omitted prefix keeps the one that the server has, and an omitted region is the cluster's.
    fn also_replacing(old: &Value, new: &Value) -> Vec<&'static str> {
        const PREFIX: &str = "configuration.argo_cd.endpoint_prefix";
        const REGION: &str = "configuration.argo_cd.idc_region";
        let url = old.at("server_url").as_str().zip(new.at(PREFIX).as_str());
        let is_in_use = old.at(PREFIX).is_null()
            && url.is_some_and(|(url, it)| url.starts_with(&format!("https://{it}")));
        let has_other_prefix = !new.at(PREFIX).is_null() && new.at(PREFIX) != old.at(PREFIX) && !is_in_use;
        let [before, after] =
            [old, new].map(|it| if it.at(REGION).is_null() { old.at("region") } else { it.at(REGION) });
        has_other_prefix.then_some(PREFIX).into_iter().chain((before != after).then_some(REGION)).collect()
    }

    async fn candidates(aws: &Aws, cluster: &Cluster, _: &[Found]) -> Result<Vec<Candidate>> {
        Ok(Candidate::named("capability", &cluster.name, inventory::capabilities(aws, &cluster.name).await?))
    }

    async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<Self>> {
        let (cluster, name) = id.cluster_and_name()?;
        let at = CapabilityAt { aws: aws.clone(), cluster: cluster.to_string(), name: name.to_owned() };
        let live = at
            .observe()
            .await?
            .ok_or_else(|| Error::new(format!("cluster \"{cluster}\" has no {}", at.title())))?;
        let (naming, label) = naming(aws.account(), &cluster, name);
        let choice =
            role::import::of_service(aws, &live.role_arn, &at.claim(&live), (&naming, &label), &[]).await?;
        Ok(Imported::new(Stored::<Self> {
            cluster_name: Some(at.cluster),
            name: Some(at.name),
            r#type: Some(live.kind),
            role: Stored::<RoleWithPresets> { choice, ..Default::default() },
            cluster_admin: None,
            configuration: Configuration::describing(live.configuration, &aws.account().region),
        }))
    }
}
