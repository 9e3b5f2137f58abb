//! The resources of hashicorp/aws and hashicorp/helm that can be moved here, and what their states say.

use eks_engine::{Error, Result};
use eks_plugin::{Value, ValueExt};
use eks_policy::Arn;

use super::chart::catalog::Description;
use crate::lifecycle::{Origin, Predecessor};

pub const IAM_ROLE: Predecessor = Predecessor {
    type_name: "aws_iam_role",
    origin: |role| {
        // Only an OIDC provider ties a role to a cluster for certain.
        Ok(match text(role, "assume_role_policy")?.contains(":oidc-provider/") {
            true => Origin::at(text(role, "arn")?.to_owned(), arn(role)?),
            false => Origin::in_configured_cluster(text(role, "name")?, Some(arn(role)?)),
        })
    },
};

pub const CLUSTER: Predecessor = Predecessor {
    type_name: "aws_eks_cluster",
    origin: |cluster| Ok(Origin::at(text(cluster, "name")?.to_owned(), arn(cluster)?)),
};

pub const NODE_GROUP: Predecessor =
    Predecessor { type_name: "aws_eks_node_group", origin: |group| in_its_cluster(group, "node_group_name") };

pub const ADDON: Predecessor =
    Predecessor { type_name: "aws_eks_addon", origin: |addon| in_its_cluster(addon, "addon_name") };

pub const CAPABILITY: Predecessor =
    Predecessor { type_name: "aws_eks_capability", origin: |it| in_its_cluster(it, "capability_name") };

pub const HELM_RELEASE: &str = "helm_release";

/// Accepts only a release of the controller's chart, because the next apply would upgrade any other release to that
/// chart.
pub fn release_of(controller: &Description, release: &Value) -> Result<Origin> {
    let chart = &controller.chart.name;
    let name = release_name(release)?;
    match chart_of(release) {
        Some(other) if other != chart => {
            Err(Error::new(format!("release {name} is of the chart {other}, not of {chart}"))
                .advise(format!("If that is a copy under another name, import it as CLUSTER/{name}.")))
        }
        _ => Ok(Origin::in_configured_cluster(&name, None)),
    }
}

/// `NAMESPACE/NAME` of a `helm_release`.
pub fn release_name(release: &Value) -> Result<String> {
    Ok(format!("{}/{}", text(release, "namespace")?, text(release, "name")?))
}

/// The name of a `helm_release`'s chart.
pub fn chart_of(release: &Value) -> Option<&str> {
    // Before version 3 of hashicorp/helm, `metadata` is a list of one.
    let metadata = match release.at("metadata") {
        Value::List(items) => items.first()?,
        object => object,
    };
    metadata.at("chart").as_str()
}

fn in_its_cluster(state: &Value, name: &str) -> Result<Origin> {
    Ok(Origin::at(format!("{}/{}", text(state, "cluster_name")?, text(state, name)?), arn(state)?))
}

pub fn text<'a>(state: &'a Value, name: &str) -> Result<&'a str> {
    state.at(name).as_str().filter(|text| !text.is_empty()).ok_or_else(|| {
        Error::new(format!("the state that it is moved from has no {name}"))
            .advise("Apply that resource once without the `moved` block, or import it instead.")
    })
}

fn arn(state: &Value) -> Result<Arn> {
    let parsed = text(state, "arn")?.parse::<Arn>();
    parsed.map_err(|why| Error::new(why.to_string()).about("the state that it is moved from"))
}
