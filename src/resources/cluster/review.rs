//! Checks, before anything is written, for changes that EKS would refuse or that would lock someone out.

use std::collections::BTreeSet;

use eks_engine::{Error, Graph, Outcome, Remote, Result};
use eks_parts::access;
use eks_parts::cluster::live::{Configuration, LiveCluster};
use eks_parts::cluster::terms::{AuthenticationMode, Cidr, EndpointAccess, KubernetesVersion, strings};
use eks_parts::cluster::versions::{self, Support};
use eks_parts::network::layout::{self, Subnet};
use eks_policy::Arn;

use super::arguments::{EksCluster, UpgradePolicy};
use super::blueprint::CLUSTER;
use crate::lifecycle::{Context, Review};

/// `-replace` would not work, because Terraform plans the update first and that plan fails.
const REPLACE: &str = "To have the cluster deleted and created again, run `terraform taint` on it.";

pub async fn review(cluster: &EksCluster, context: &Context, review: &mut Review) -> Result<()> {
    // If the state does not list the cluster, a cluster of this name is about to be replaced or belongs to someone
    // else.
    let live = match context.prior_parts().contains_key(CLUSTER) {
        true => cluster.at(context).observe().await?.filter(|live| !live.is_leaving()),
        false => None,
    };
    let (wanted, live) = (cluster.configuration(), live.as_deref());
    if let Some(live) = live {
        check_role(cluster, context, live)?;
        check_encryption(cluster, context, live).await?;
    }
    check_key_region(&wanted, context)?;
    check_version(cluster, context, live.and_then(|live| live.configuration.version), review).await?;
    check_support(cluster, context, live, review).await?;
    check_network(cluster, context, live, review).await?;
    check_mode(cluster, context, live.map(|live| live.configuration.authentication_mode)).await?;
    if let Some(current) = live.and_then(|live| live.configuration.version) {
        cluster.review_upgrade(context, current, review).await?;
    }
    cluster.review_features(context, live, review).await?;
    if let Some((path, warning)) =
        cut_off(&wanted, live.map(|live| &live.configuration), context.aws.has_cluster_proxy())
    {
        review.warn(path, warning);
    }
    Ok(())
}

fn check_role(cluster: &EksCluster, context: &Context, live: &LiveCluster) -> Result<()> {
    let wanted = cluster.place_role(&mut Graph::default(), context)?.arn;
    if wanted.to_string() == live.role_arn {
        return Ok(());
    }
    let error = Error::new(format!("EKS cannot change a cluster's role from {} to {wanted}", live.role_arn));
    Err(error
        .advise(format!("Keep its name and path, or set role = {{ arn = {:?} }}. {REPLACE}", live.role_arn))
        .at("role"))
}

async fn check_encryption(cluster: &EksCluster, context: &Context, live: &LiveCluster) -> Result<()> {
    let Some(in_use) = &live.configuration.kms_key_arn else { return Ok(()) };
    let at = cluster.key_at(context);
    let wanted = match cluster.encryption.creates_key() {
        true if at.arn.initial().is_some() => at.arn.get(),
        true => at.observe().await?.map(|key| key.arn),
        false => cluster.configuration().kms_key_arn,
    };
    if wanted.as_ref() == Some(in_use) {
        return Ok(());
    }
    let error = Error::new(format!(
        "the cluster is encrypted with {in_use}, which EKS can neither change nor remove"
    ));
    Err(error
        .advise(format!("Keep encryption as it was, or set kms_key_arn to that key. {REPLACE}"))
        .at("encryption"))
}

fn check_key_region(wanted: &Configuration, context: &Context) -> Result<()> {
    let region = &context.aws.account().region;
    match wanted.kms_key_arn.as_ref().and_then(|arn| arn.parse::<Arn>().ok()) {
        Some(key) if key.region() != region => Err(Error::new(format!("the key is in {}", key.region()))
            .advise(format!("Use a key in the cluster's region, {region}."))
            .at("encryption.kms_key_arn")),
        _ => Ok(()),
    }
}

async fn check_version(
    cluster: &EksCluster,
    context: &Context,
    live: Option<KubernetesVersion>,
    review: &mut Review,
) -> Result<()> {
    let Some(wanted) = cluster.version.filter(|wanted| Some(*wanted) != live) else { return Ok(()) };
    let refuse = |why: String, remedy: String| Err(Error::new(why).advise(remedy).at("version"));
    match live {
        Some(live) if wanted < live => {
            if live.minor - wanted.minor > 1 || !versions::can_roll_back(&context.aws, &cluster.name).await? {
                return refuse(
                    format!("the cluster runs {live}, and EKS offers no downgrade to {wanted}"),
                    format!(
                        "It only rolls back the latest upgrade, within 7 days. Set version to \"{live}\", or leave it out."
                    ),
                );
            }
            let warning = format!(
                "the control plane will be rolled back from {live} to {wanted}. Nodes and addons are not: bring them \
                 to versions that suit {wanted} first."
            );
            review.warn("version", warning);
        }
        _ => {}
    }
    match versions::offered(&context.aws).await? {
        Some(offered) if !offered.contains_key(&wanted) => refuse(
            format!("EKS does not offer {wanted} in {}", context.aws.account().region),
            format!("Use one of {}.", strings::<Vec<_>>(offered.keys()).join(", ")),
        )
        .map_err(|error| if live.is_none() { error.with_code(layout::MISSING) } else { error }),
        _ => Ok(()),
    }
}

async fn check_support(
    cluster: &EksCluster,
    context: &Context,
    live: Option<&LiveCluster>,
    review: &mut Review,
) -> Result<()> {
    let Some(version) = cluster.version.or(live.and_then(|live| live.configuration.version)) else {
        return Ok(());
    };
    let offered = versions::offered(&context.aws).await?.unwrap_or_default();
    if offered.get(&version) != Some(&Support::Extended) {
        return Ok(());
    }
    let standard = offered.iter().find(|(_, support)| **support == Support::Standard);
    let remedy =
        standard.map(|(version, _)| format!(" The oldest version in standard support is {version}."));
    let remedy = remedy.unwrap_or_default();
    let has_policy = live.is_some_and(|live| !live.takes_extended_support());
    // A cluster that has the policy already is waiting for EKS to upgrade it.
    match (cluster.upgrade_policy == Some(UpgradePolicy::Standard), has_policy) {
        (true, false) => {
            return Err(Error::new(format!("{version} is in extended support, so EKS refuses STANDARD"))
                .advise(format!("Use a newer version.{remedy}"))
                .at("upgrade_policy"));
        }
        (true, true) => {}
        (false, _) => review.warn(
            "version",
            format!(
                "{version} is in extended support, in which the cluster costs several times as much.{remedy}"
            ),
        ),
    }
    Ok(())
}

async fn check_network(
    cluster: &EksCluster,
    context: &Context,
    live: Option<&LiveCluster>,
    review: &mut Review,
) -> Result<()> {
    let (aws, wanted, had) = (&context.aws, cluster.configuration(), live.map(|live| &live.configuration));
    let vpc_id = match live {
        Some(live) if live.configuration.subnet_ids == wanted.subnet_ids => live.vpc_id.clone(),
        _ => check_subnets(cluster, context, live, review).await?,
    };
    if had.is_none_or(|had| had.security_group_ids != wanted.security_group_ids) {
        let checked = layout::check_security_groups(aws, &vpc_id, &wanted.security_group_ids).await;
        checked.map_err(|error| error.at("security_group_ids"))?;
    }
    if wanted.endpoint_access.is_private() && had.is_none_or(|had| !had.endpoint_access.is_private()) {
        let disabled = layout::disabled_dns(aws, &vpc_id).await?;
        if !disabled.is_empty() {
            let why = format!(
                "a private endpoint needs DNS hostnames and DNS support, and {vpc_id} has {} off",
                disabled.join(" and ")
            );
            let remedy = "Set enable_dns_hostnames and enable_dns_support on the VPC.";
            return Err(Error::not_yet(why).advise(remedy).at("endpoint_access"));
        }
    }
    Ok(())
}

/// Returns the id of the subnets' VPC.
async fn check_subnets(
    cluster: &EksCluster,
    context: &Context,
    live: Option<&LiveCluster>,
    review: &mut Review,
) -> Result<String> {
    let refuse = |why: String, remedy: &str| Err(Error::new(why).advise(remedy).at("subnet_ids"));
    let subnets =
        layout::subnets(&context.aws, &cluster.subnet_ids).await.map_err(|error| error.at("subnet_ids"))?;
    let Some(first) = subnets.first() else {
        return refuse("no subnet is listed".to_owned(), "List at least two.");
    };
    if let Some(other) = subnets.iter().find(|subnet| subnet.vpc_id != first.vpc_id) {
        let why = format!("{} is in {} and {} in {}", first.id, first.vpc_id, other.id, other.vpc_id);
        return refuse(why, "Use subnets of one VPC.");
    }
    if let Some(live) = live.filter(|live| live.vpc_id != first.vpc_id) {
        let why = format!("EKS cannot move a cluster from {} to {}", live.vpc_id, first.vpc_id);
        return refuse(why, &format!("Use subnets of its VPC. {REPLACE}"));
    }
    if subnets.iter().all(|subnet| subnet.zone == first.zone) {
        return refuse(format!("they are all in {}", first.zone), "Add one in another availability zone.");
    }
    for (services, subnet) in
        cluster.service_cidr.iter().flat_map(|cidr| subnets.iter().map(move |it| (cidr, it)))
    {
        if let Some(range) = subnet.cidr.filter(|range| services.overlaps(range)) {
            let error = Error::new(format!("{services} overlaps {range} of {}", subnet.id));
            return Err(error.advise("Choose a range outside the VPC.").at("service_cidr"));
        }
    }
    let zones = |subnets: &[Subnet]| strings::<BTreeSet<_>>(subnets.iter().map(|subnet| &subnet.zone));
    if let Some(live) = live
        && let Some(former) =
            layout::subnets(&context.aws, &live.configuration.subnet_ids).await.unless(layout::MISSING)?
        && zones(&former) != zones(&subnets)
    {
        let warning = format!(
            "EKS may refuse subnets that are not in the zones that the cluster has, {:?}",
            zones(&former)
        );
        review.warn("subnet_ids", warning);
    }
    Ok(first.vpc_id.clone())
}

async fn check_mode(cluster: &EksCluster, context: &Context, live: Option<AuthenticationMode>) -> Result<()> {
    let refuse = |why: String, remedy: String| Err(Error::new(why).advise(remedy).at("authentication_mode"));
    match (live, cluster.mode(), context.aws.cluster_role()) {
        (None, AuthenticationMode::ConfigMap, Some(role)) => refuse(
            format!("CONFIG_MAP has no access entries, so kubernetes.role_arn, {role}, would be locked out"),
            "Use API_AND_CONFIG_MAP.".to_owned(),
        ),
        (Some(live), wanted, _) if wanted < live => refuse(
            format!("EKS cannot go back from {live} to {wanted}"),
            format!("Set it to \"{live}\", or leave it out."),
        ),
        (Some(live), AuthenticationMode::Api, _) if live != AuthenticationMode::Api => {
            let unmigrated = access::unmigrated(&context.aws, &cluster.name).await?;
            if unmigrated.is_empty() {
                return Ok(());
            }
            refuse(
                format!(
                    "API ignores aws-auth, and would lock out those who have no access entry: {}",
                    strings::<Vec<_>>(unmigrated).join(", ")
                ),
                "In API_AND_CONFIG_MAP, give each an entry, as eks_access does, or remove it from aws-auth."
                    .to_owned(),
            )
        }
        _ => Ok(()),
    }
}

/// The attribute and the text of a warning, if the provider may be unable to reach the endpoint after this change.
fn cut_off(
    wanted: &Configuration,
    live: Option<&Configuration>,
    has_proxy: bool,
) -> Option<(&'static str, String)> {
    let (access, had) =
        (wanted.endpoint_access, live.map_or(EndpointAccess::Public, |live| live.endpoint_access));
    let caller = if has_proxy { "the proxy in kubernetes.proxy_url" } else { "this machine" };
    if !access.is_public() {
        let remedy =
            if has_proxy { "" } else { " From elsewhere, set kubernetes.proxy_url to a proxy that is." };
        let warning =
            format!("a private endpoint will cut off {caller} unless it is connected to the VPC.{remedy}");
        return (had.is_public() && live.is_some()).then_some(("endpoint_access", warning));
    }
    let nodes = if access.is_private() { "" } else { ", and the public addresses of the nodes too" };
    let admitted = live.filter(|_| had.is_public()).map(|live| &live.public_access_cidrs);
    if narrows(admitted, &wanted.public_access_cidrs) {
        let ranges = strings::<Vec<_>>(&wanted.public_access_cidrs).join(", ");
        let warning = format!(
            "admitting only {ranges} may cut off {caller}. Check that its public address is among them{nodes}."
        );
        return Some(("public_access_cidrs", warning));
    }
    (had.is_private() && !access.is_private()).then(|| {
        let warning = format!(
            "closing the private endpoint may cut off {caller}, and the nodes. Check that they reach the internet \
             from an address in public_access_cidrs."
        );
        ("endpoint_access", warning)
    })
}

/// Whether `wanted` leaves out an address that was `admitted`. `None` means that every address was admitted.
fn narrows(admitted: Option<&BTreeSet<Cidr>>, wanted: &BTreeSet<Cidr>) -> bool {
    let covers = |old: &Cidr| wanted.iter().any(|new| new.0.contains(&old.0));
    !wanted.iter().any(Cidr::is_everywhere) && admitted.is_none_or(|admitted| !admitted.iter().all(covers))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_that_drops_an_address_narrows() {
        let ranges =
            |cidrs: &[&str]| cidrs.iter().map(|cidr| cidr.parse().unwrap()).collect::<BTreeSet<Cidr>>();
        let office = ranges(&["203.0.113.0/24"]);
        assert!(narrows(None, &office));
        assert!(narrows(Some(&ranges(&["0.0.0.0/0"])), &office));
        assert!(narrows(Some(&office), &ranges(&["203.0.113.0/25"])));
        assert!(!narrows(Some(&office), &ranges(&["203.0.112.0/23", "198.51.100.7/32"])));
        assert!(!narrows(Some(&office), &ranges(&["0.0.0.0/0"])));
    }
}
