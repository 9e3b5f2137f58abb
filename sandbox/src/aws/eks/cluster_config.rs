//! Validates a cluster's configuration in a request to create or update the cluster.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::record::{invalid, require};
use crate::{
    aws::{Aws, AwsResult, ec2},
    text::Json,
    versions::is_in_extended_support,
};

/// The authentication modes. A cluster can only move from one mode to the next.
pub const MODES: [&str; 3] = ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"];
pub const LOG_TYPES: [&str; 5] = ["api", "audit", "authenticator", "controllerManager", "scheduler"];

/// Merges the requested VPC configuration into the current one, and validates the result.
pub fn vpc_config(aws: &Aws, current: &Value, requested: &Value) -> AwsResult {
    let mut config = current.overlaid(requested);
    let subnets = ec2::subnets(aws, &config["subnetIds"].texts()).map_err(invalid)?;
    let differ = |field: &str| subnets.iter().any(|subnet| subnet[field] != subnets[0][field]);
    require(differ("availabilityZone"), "Subnets specified must be in at least two different AZs")?;
    let vpc = &subnets[0]["vpcId"];
    require(
        !differ("vpcId") && config["vpcId"].or(vpc.clone()) == *vpc,
        "Subnets specified must belong to the same VPC",
    )?;
    for id in config["securityGroupIds"].texts() {
        let found = aws.try_query("ec2", "DescribeSecurityGroups", &[("GroupId.1", id)]).unwrap_or_default();
        require(
            found["securityGroupInfo"][0]["vpcId"] == *vpc,
            format!("The security group '{id}' does not exist in the VPC"),
        )?;
    }
    require(
        config["endpointPublicAccess"].is_true() || config["endpointPrivateAccess"].is_true(),
        "Private and public endpoint access cannot both be false",
    )?;
    config["vpcId"] = vpc.clone();
    Ok(config)
}

pub fn network_config(requested: &Value) -> AwsResult {
    if requested["ipFamily"] == "ipv6" {
        require(
            requested["serviceIpv4Cidr"].is_null(),
            "serviceIpv4Cidr cannot be set when ipFamily is ipv6",
        )?;
        return Ok(json!({"ipFamily": "ipv6", "serviceIpv6Cidr": "fd30:1c53:5f8a::/108"}));
    }
    let cidr = requested["serviceIpv4Cidr"].as_str().unwrap_or("172.20.0.0/16");
    let valid = cidr.split_once('/').is_some_and(|(address, length)| {
        address.parse().is_ok_and(|address: Ipv4Addr| address.is_private())
            && matches!(length.parse(), Ok(12..=24))
    });
    require(valid, "serviceIpv4Cidr must be a private range between /12 and /24")?;
    Ok(json!({"ipFamily": "ipv4", "serviceIpv4Cidr": cidr}))
}

pub fn upgrade_policy(version: &str, requested: &Value) -> AwsResult {
    require(
        requested["supportType"] != "STANDARD" || !is_in_extended_support(version),
        format!("The support type cannot be STANDARD, because version {version} is in extended support."),
    )?;
    Ok(requested.or(json!({"supportType": "EXTENDED"})))
}

/// Merges the requested log types into the current ones. A type that the request omits stays as it is.
pub fn logging(current: &Value, requested: &Value) -> AwsResult {
    let setups: Vec<_> =
        [current, requested].iter().flat_map(|logging| logging["clusterLogging"].items()).collect();
    let known = setups.iter().flat_map(|setup| setup["types"].texts()).all(|kind| LOG_TYPES.contains(&kind));
    require(known, format!("The log types must be among {LOG_TYPES:?}."))?;
    let is_on = |kind: &&str| {
        setups.iter().rfind(|s| s["types"].texts().contains(kind)).is_some_and(|s| s["enabled"].is_true())
    };
    let (on, off): (Vec<_>, Vec<_>) = LOG_TYPES.into_iter().partition(is_on);
    let setups = [(on, true), (off, false)].into_iter().filter(|(types, _)| !types.is_empty());
    Ok(json!({
        "clusterLogging": setups.map(|(types, on)| json!({
            "types": types,
            "enabled": on,
        })).collect::<Value>(),
    }))
}

/// Merges the requested remote networks into the cluster's. An empty list removes the networks of its kind.
pub fn remote_networks(cluster: &Value, requested: &Value) -> AwsResult {
    let config = cluster["remoteNetworkConfig"].or(json!({})).overlaid(requested);
    let [nodes, pods] = ["remoteNodeNetworks", "remotePodNetworks"].map(|kind| config[kind].items());
    require(
        nodes.len() <= 1 && pods.len() <= nodes.len(),
        "Specify one remote node network, and at most one for pods.",
    )?;
    for cidrs in nodes.iter().chain(pods).map(|network| network["cidrs"].texts()) {
        let is_private = |cidr: &&str| {
            let address = cidr.split_once('/').and_then(|(address, _)| address.parse::<Ipv4Addr>().ok());
            address.is_some_and(|it| it.is_private() || matches!(it.octets(), [100, 64..128, ..]))
        };
        require(
            (1..=15).contains(&cidrs.len()) && cidrs.iter().all(is_private),
            "The remote CIDRs are not valid.",
        )?;
    }
    require(
        nodes.is_empty()
            || cluster["accessConfig"]["authenticationMode"] != MODES[0]
                && cluster["kubernetesNetworkConfig"]["ipFamily"] == "ipv4",
        "Hybrid nodes need IPv4, and the authentication mode API or API_AND_CONFIG_MAP.",
    )?;
    Ok(config)
}
