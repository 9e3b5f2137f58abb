//! The launch template that a group launches from: the resource's own, or a version of the user's.

use std::sync::Arc;

use eks_engine::{Outcome, Result, Seen};

use super::launch::Launch;
use super::versions::{LiveTemplate, Standard, TemplateVersion};
use crate::clients::{Aws, AwsResult};

/// A version of a template that the provider only reads.
#[derive(Clone)]
pub struct GivenTemplate {
    pub id: String,
    pub name: String,
    pub number: i64,
    pub launch: Launch,
    pub names_subnet: bool,
}

#[derive(Clone)]
pub enum Source {
    Own(Seen<LiveTemplate>, Standard),
    Given(Arc<GivenTemplate>),
}

impl GivenTemplate {
    /// `None` if the template or the version does not exist.
    pub async fn find(aws: &Aws, id: &str, number: i64) -> Result<Option<Arc<Self>>> {
        let lookup = async {
            let request = aws.ec2().describe_launch_template_versions().launch_template_id(id);
            let listing = request.versions(number.to_string()).into_paginator().items().send();
            let found = listing.try_collect().aws().await;
            let found = found
                .unless("InvalidLaunchTemplateId.NotFound")
                .unless("InvalidLaunchTemplateId.VersionNotFound")?;
            Ok(found.flatten().and_then(|mut all| all.pop()).and_then(|version| {
                let data = version.launch_template_data?;
                Some(Arc::new(Self {
                    id: id.to_owned(),
                    name: version.launch_template_name?,
                    number,
                    launch: Launch::read(&data),
                    names_subnet: data.network_interfaces().iter().any(|it| it.subnet_id.is_some()),
                }))
            }))
        };
        aws.once(&format!("launch template {id} {number}"), lookup).await
    }
}

impl Source {
    /// The resource's own template, if it has one and that has been seen.
    pub fn own(&self) -> Option<Arc<LiveTemplate>> {
        match self {
            Self::Own(seen, _) => seen.get(),
            Self::Given(_) => None,
        }
    }

    /// The template's id, and the version that new nodes get.
    pub fn version(&self) -> Option<(String, i64)> {
        match self {
            Self::Own(seen, _) => seen.get().map(|live| (live.id.clone(), live.latest)),
            Self::Given(given) => Some((given.id.clone(), given.number)),
        }
    }

    /// What new nodes are launched with.
    pub fn launch(&self) -> Option<Launch> {
        match self {
            Self::Own(seen, _) => seen.get().and_then(|live| live.launch(live.latest).cloned()),
            Self::Given(given) => Some(given.launch.clone()),
        }
    }

    /// Whether nodes that were launched from `used` have to be replaced.
    pub fn is_outdated(&self, used: Option<&TemplateVersion>) -> bool {
        match self {
            Self::Own(seen, standard) => seen.get().is_some_and(|live| !live.is_current(used, standard)),
            Self::Given(given) => {
                used.is_none_or(|used| used.id != given.id || used.number != Some(given.number))
            }
        }
    }
}
