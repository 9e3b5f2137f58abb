//! The types of a cluster's arguments.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Serialize, Serializer};

use crate::string_enum;

string_enum! {
    pub enum EndpointAccess {
        Public = "public",
        Private = "private",
        Both = "both",
    }
}

impl EndpointAccess {
    pub fn is_public(self) -> bool {
        self != Self::Private
    }

    pub fn is_private(self) -> bool {
        self != Self::Public
    }
}

string_enum! {
    /// The modes, in the only order in which a cluster can move through them.
    pub enum AuthenticationMode {
        ConfigMap = "CONFIG_MAP",
        ApiAndConfigMap = "API_AND_CONFIG_MAP",
        Api = "API",
    }
}

string_enum! {
    pub enum IpFamily {
        Ipv4 = "ipv4",
        Ipv6 = "ipv6",
    }
}

string_enum! {
    pub enum LogType {
        Api = "api",
        Audit = "audit",
        Authenticator = "authenticator",
        ControllerManager = "controllerManager",
        Scheduler = "scheduler",
    }
}

/// Kubernetes `1.MINOR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KubernetesVersion {
    pub minor: u16,
}

impl FromStr for KubernetesVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let version =
            text.strip_prefix("1.").and_then(|minor| minor.parse().ok()).map(|minor| Self { minor });
        // HCL reads a bare 1.30 as the number 1.3.
        version.filter(|version| version.minor >= 10 && version.to_string() == text).ok_or_else(|| {
            format!("{text:?} is not a version of EKS; write major and minor in quotes, like \"1.34\"")
        })
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)
    }
}

impl Serialize for KubernetesVersion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A range of addresses, written with its first address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cidr(pub IpNet);

impl Cidr {
    /// The ranges in a reply of EKS, which keeps any address of a range as it was given.
    pub(super) fn read_all<'a>(texts: impl IntoIterator<Item = &'a String>) -> BTreeSet<Self> {
        texts
            .into_iter()
            .filter_map(|text| text.parse::<IpNet>().ok())
            .map(|range| Self(range.trunc()))
            .collect()
    }

    pub fn is_everywhere(&self) -> bool {
        self.0.prefix_len() == 0
    }

    pub fn overlaps(&self, other: &IpNet) -> bool {
        self.0.contains(other) || other.contains(&self.0)
    }

    /// Whether it lies in one of the ranges of RFC 1918.
    pub fn is_private(&self) -> bool {
        matches!(self.0, IpNet::V4(range) if range.network().is_private() && range.broadcast().is_private())
    }
}

impl FromStr for Cidr {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<IpNet>() {
            Ok(range) if range == range.trunc() => Ok(Self(range)),
            Ok(range) => Err(format!("{text:?} does not start its range; write \"{}\"", range.trunc())),
            Err(_) => Err(format!(
                "{text:?} is not a CIDR; write it like \"203.0.113.0/24\", or with /32 for one address"
            )),
        }
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Cidr {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub fn strings<C: FromIterator<String>>(items: impl IntoIterator<Item = impl ToString>) -> C {
    items.into_iter().map(|item| item.to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_has_one_spelling() {
        assert_eq!("1.30".parse(), Ok(KubernetesVersion { minor: 30 }));
        for text in ["1.3", "1.030", "1.+30", "v1.30", "1.30.2", "2.10", "1.", "1.99999", ""] {
            assert!(text.parse::<KubernetesVersion>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_range_is_private_only_if_all_of_it_is() {
        let is_private = |text: &str| text.parse::<Cidr>().unwrap().is_private();
        assert!(is_private("172.16.0.0/12") && is_private("10.100.0.0/16"));
        assert!(!is_private("192.168.0.0/15") && !is_private("100.64.0.0/16") && !is_private("fd00::/108"));
    }
}
