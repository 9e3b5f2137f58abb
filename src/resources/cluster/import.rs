//! Finds the arguments of an existing cluster. The refresh that follows fills in those that EKS can change.

use eks_engine::{AssignedId, Claim, Error, Remote, Result};
use eks_parts::clients::{Aws, unless_denied};
use eks_parts::cluster::control_plane::ClusterAt;
use eks_parts::cluster::field;
use eks_parts::cluster::identity_provider::IdentityProviderAt;
use eks_parts::cluster::key::KeyAt;
use eks_parts::cluster::live::LiveCluster;
use eks_parts::cluster::log_group::{DEFAULT_RETENTION_DAYS, LogGroupAt};
use eks_parts::cluster::oidc_provider::{self, OidcProviderAt};
use eks_parts::cluster::terms::strings;
use eks_parts::security_group::rule::Direction;
use eks_parts::security_group::rules::{LiveRule, LiveRules};
use eks_policy::trust::AUDIENCE;

use super::arguments::{EksCluster, Encryption};
use super::auto_mode::{AutoModeArguments, CLUSTER_POLICIES, NODE_POLICIES, NODE_ROLE_LABEL};
use super::blueprint::{ROLE_LABEL, ROLE_POLICY};
use super::hybrid::{Hybrid, RULE_DESCRIPTION};
use super::identity_provider::IdentityProviderArguments;
use super::settings::Values;
use crate::lifecycle::{ImportId, Imported};
use crate::resources::common::naming::Naming;
use crate::resources::common::{role, rules};
use crate::schema::Stored;

pub async fn discover(aws: &Aws, id: &ImportId) -> Result<Imported<EksCluster>> {
    let (name, None) = id.cluster_and_rest()? else {
        return Err(Error::new(format!(
            "{:?} is not an id; write the cluster's name, with an optional @REGION",
            id.0
        )));
    };
    let at = ClusterAt { aws: aws.clone(), name: name.to_string(), may_change: false };
    let missing = || Error::new(format!("{} does not exist in {}", at.title(), aws.account().region));
    let live = at.observe().await?.ok_or_else(missing)?;
    let (configuration, claim) = (&live.configuration, at.claim(&live));

    let (logs, naming) = (LogGroupAt::of_cluster(aws, &name), Naming::new(&aws.account().region, &name));
    let log_group = if configuration.log_types.is_empty() { None } else { logs.observe().await? };
    let retention = log_group.as_ref().filter(|it| it.is_introduced()).map(|it| it.retention_days);
    let mut ingress = Vec::new();
    if let Some(id) = &live.security_group_id
        && let Some(found) = unless_denied(LiveRules::of(aws, id).await)?
    {
        let is_listed =
            |rule: &LiveRule| rule.is_tagged && rule.description.as_deref() != Some(RULE_DESCRIPTION);
        ingress = rules::discover(Direction::Ingress, &found, |_, rule| is_listed(rule));
    }
    let identity_provider = IdentityProviderAt { aws: aws.clone(), cluster: name.to_string() };
    let identity_provider = unless_denied(identity_provider.observe().await)?.flatten();
    let issuer =
        OidcProviderAt { aws: aws.clone(), arn: AssignedId::new(oidc_provider::arn_for(aws, &live)) };
    let audiences = issuer.observe().await?.into_iter().flat_map(|issuer| issuer.audiences);
    let remote = configuration.remote_networks.clone().unwrap_or_default();
    let auto_mode = auto_mode(aws, &live, &claim, &naming).await?;
    let mut built_in = vec![ROLE_POLICY];
    built_in.extend(CLUSTER_POLICIES.into_iter().filter(|_| auto_mode.enabled.is_some()));
    Ok(Imported::new(Stored::<EksCluster> {
        name: Some(name.to_string()),
        subnet_ids: Some(strings(&configuration.subnet_ids)),
        log_types: Some(strings(&configuration.log_types)),
        log_retention_days: retention.filter(|days| *days != DEFAULT_RETENTION_DAYS),
        log_kms_key_arn: log_group.and_then(|group| group.kms_key_arn),
        encryption: encryption(aws, &name, configuration.kms_key_arn.clone(), &claim).await?,
        ingress: Some(ingress),
        authentication_mode: Some(configuration.authentication_mode.to_string()),
        identity_provider: identity_provider
            .map(|it| IdentityProviderArguments::describing(it.settings))
            .unwrap_or_default(),
        oidc_audiences: Some(audiences.filter(|audience| audience != AUDIENCE).collect()),
        auto_mode,
        hybrid: Stored::<Hybrid> {
            node_cidrs: Some(strings(&remote.nodes)),
            pod_cidrs: Some(strings(&remote.pods)),
            ..Default::default()
        },
        ip_family: Some(live.ip_family.to_string()),
        role: role::import::of_service(aws, &live.role_arn, &claim, (&naming, ROLE_LABEL), &built_in).await?,
        upgrade_policy: (!live.takes_extended_support()).then(|| live.get(field::SUPPORT_TYPE)),
        zonal_shift: live.get(field::SHIFTS_ZONES).then_some(true),
        control_plane_tier: live.is_provisioned().then(|| live.get(field::TIER)),
        control_plane_settings: Values::of(&live).stored(),
        ..Default::default()
    }))
}

async fn encryption(
    aws: &Aws,
    cluster: &str,
    in_use: Option<String>,
    claim: &Claim,
) -> Result<Stored<Encryption>> {
    let Some(arn) = in_use else { return Ok(Default::default()) };
    let key = KeyAt {
        aws: aws.clone(),
        cluster: cluster.to_owned(),
        arn: AssignedId::new(None),
        owner: None,
        reads_policy: false,
    };
    if !key.observe().await?.is_some_and(|own| own.arn == arn && key.claim(&own).has_owner_of(claim)) {
        return Ok(Stored::<Encryption> { kms_key_arn: Some(arn), ..Default::default() });
    }
    let with_policy = unless_denied(KeyAt { reads_policy: true, ..key }.observe().await)?.flatten();
    let administrators = with_policy.map(|key| strings(key.administrators()));
    Ok(Stored::<Encryption> { enabled: Some(true), kms_key_arn: None, administrators })
}

async fn auto_mode(
    aws: &Aws,
    live: &LiveCluster,
    claim: &Claim,
    naming: &Naming,
) -> Result<Stored<AutoModeArguments>> {
    let Some(running) = live.configuration.auto_mode.as_ref().filter(|it| it.is_on) else {
        return Ok(Default::default());
    };
    let node_role = match &running.node_role_arn {
        Some(arn) => {
            role::import::of_service(aws, arn, claim, (naming, NODE_ROLE_LABEL), &NODE_POLICIES).await?
        }
        None => Default::default(),
    };
    Ok(Stored::<AutoModeArguments> {
        enabled: Some(true),
        node_pools: Some(strings(&running.node_pools)),
        node_role,
    })
}
