//! A repository's address.

use std::fmt;
use std::path::PathBuf;

use url::{Host, Url};

use crate::{Error, Result};

/// An OCI registry, an HTTP repository or a directory.
///
/// ```
/// let repository = eks_helm::Repository::parse("oci://public.ecr.aws/karpenter").unwrap();
/// assert_eq!(repository.registry_host(), Some("public.ecr.aws"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Repository(pub(super) Location);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Location {
    /// The address has the scheme that requests use, `https` or `http`, in place of `oci`.
    Registry(Url),
    Index(Url),
    Directory(PathBuf),
}

/// The working directory.
/// Stands for the repository of an imported release, which Helm does not record.
impl Default for Repository {
    fn default() -> Self {
        Self(Location::Directory(Default::default()))
    }
}

impl Repository {
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    /// Whether its charts are on disk, where they can change without getting a new version.
    pub fn is_local(&self) -> bool {
        matches!(self.0, Location::Directory(_)) && !self.is_unknown()
    }

    /// Reads nothing, so a directory need not exist yet.
    pub fn parse(text: &str) -> Result<Self> {
        // The text is never quoted, as it may hold a password.
        let invalid = |reason: &str| Err(Error::Invalid(format!("the chart repository {reason}")));
        let text = text.trim();
        let Some((scheme, rest)) = text.split_once("://") else {
            if text.is_empty() {
                return invalid("is empty; give an oci:// or https:// address, or a directory");
            }
            if ["oci:", "http:", "https:"].iter().any(|scheme| text.starts_with(scheme)) {
                return invalid("lacks the two slashes of oci:// or https://");
            }
            return Ok(Self(Location::Directory(text.into())));
        };
        let scheme = scheme.to_ascii_lowercase();
        if !["oci", "https", "http"].contains(&scheme.as_str()) {
            return invalid("must start with oci:// or https://, or be the plain path of a directory");
        }
        if rest.is_empty() || rest.starts_with('/') {
            return invalid("names no host");
        }
        let parse = |scheme: &str| Url::parse(&format!("{scheme}://{rest}"));
        let plain = scheme == "http" || scheme == "oci" && parse("http").is_ok_and(|url| is_loopback(&url));
        let mut url = match parse(if plain { "http" } else { "https" }) {
            Ok(url) => url,
            Err(error) => return invalid(&format!("is not a valid address: {error}")),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return invalid("must not hold a login; give it as the username and password");
        }
        if !is_private_channel(&url) {
            return invalid("must use https://; http:// is accepted only on a loopback address");
        }
        let path = url.path().trim_end_matches('/').to_owned();
        if scheme != "oci" {
            url.set_path(&format!("{}/", path.strip_suffix("/index.yaml").unwrap_or(&path)));
            return Ok(Self(Location::Index(url)));
        }
        if path.contains([':', '@']) || url.query().is_some() || url.fragment().is_some() {
            return invalid("must be oci://HOST/PATH alone; give the chart's name and version separately");
        }
        url.set_path(&path);
        Ok(Self(Location::Registry(url)))
    }

    /// The host of an `oci://` repository, without its port.
    pub fn registry_host(&self) -> Option<&str> {
        match &self.0 {
            Location::Registry(url) => url.host_str(),
            _ => None,
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Location::Registry(url) => {
                write!(f, "oci://{}{}", url.authority(), url.path().trim_end_matches('/'))
            }
            Location::Index(url) => f.write_str(printable(url).trim_end_matches('/')),
            Location::Directory(path) => path.display().fmt(f),
        }
    }
}

/// An address without its login and query, where signatures and tokens live.
pub(super) fn printable(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Whether nobody on the network can read or alter what goes to this address.
pub(super) fn is_private_channel(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repository_addresses_are_normalised() {
        for (text, shown) in [
            ("oci://public.ecr.aws/karpenter/", "oci://public.ecr.aws/karpenter"),
            ("OCI://[::1]:5000", "oci://[::1]:5000"),
            ("https://example.com/charts/index.yaml\n", "https://example.com/charts"),
            ("https://example.com/charts?sig=hunter2", "https://example.com/charts"),
            ("http://localhost:8080", "http://localhost:8080"),
            (r"C:\charts", r"C:\charts"),
        ] {
            assert_eq!(Repository::parse(text).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn only_a_loopback_registry_is_plain_http() {
        for (text, scheme) in [("oci://127.0.0.1:5000/a", "http"), ("oci://127.0.0.1.example.com/a", "https")]
        {
            let location = Repository::parse(text).unwrap().0;
            assert!(matches!(location, Location::Registry(url) if url.scheme() == scheme), "{text}");
        }
    }

    #[test]
    fn bad_repositories_are_explained_without_their_passwords() {
        for (text, reason) in [
            (" ", "is empty"),
            ("oci://", "no host"),
            ("oci:/example.com", "two slashes"),
            ("s3://bucket", "must start with"),
            ("http://example.com", "loopback"),
            ("https://me:hunter2@example.com", "login"),
            ("https://me:hunter2@example.com:port", "not a valid address"),
            ("oci://example.com/chart:1.0.0", "separately"),
        ] {
            let error = Repository::parse(text).unwrap_err().to_string();
            assert!(error.contains(reason) && !error.contains("hunter2"), "{text}: {error}");
        }
    }
}
