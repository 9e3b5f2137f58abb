//! The pool and its node class as objects of the cluster's API.

use std::sync::Arc;

use eks_engine::{Error, Result};
use eks_parts::karpenter::api::{Crd, Served};
use eks_parts::karpenter::object::{Object, ObjectAt};
use serde_json::Value as Json;

use super::ami_family::AmiFamily;
use super::arguments::KarpenterNodepool;
use super::specs::{Deferrable, Dialect};
use super::target::Target;
use crate::lifecycle::Context;

/// What the arguments resolve to in the cluster's API, and the error if the CRDs' schemas refuse them.
pub struct ResolvedPool {
    pub target: Target,
    pub family: AmiFamily,
    pub deferrable: Deferrable,
    pub refusal: Option<Error>,
    /// The pool and its class.
    pub objects: [Object; 2],
}

impl KarpenterNodepool {
    /// Returns the pool, its node class, and what the review needs.
    pub async fn design(&self, context: &Context, target: Target) -> Result<(Object, Object, ResolvedPool)> {
        let deferrable = self.deferrable(context, &target).await?;
        let specs =
            self.specs(&context.aws, &target, self.placement(context).await?, deferrable.clone()).await?;
        let mut refusal = None;
        let mut object = |kind: Crd, served: &Arc<Served>, mut spec: Json, overrides: Option<&str>| {
            let problems = served.conform(&mut spec);
            if !problems.is_empty() {
                // The same apply may bring newer CRDs.
                let api = &served.resource.api_version;
                let error = Error::not_yet(format!("{} in {api}: {}", kind.name, problems.join("; ")));
                let remedy = format!(
                    "`kubectl explain {}.spec` shows the fields that this version accepts.",
                    kind.plural
                );
                refusal = Some(error.advise(remedy).at(overrides.unwrap_or_default()));
            }
            let at = ObjectAt {
                aws: context.aws.clone(),
                cluster: self.cluster_name.to_string(),
                family: target.family,
                kind,
                name: self.name.to_string(),
                force: self.force_destroy,
            };
            let awaits_ready = self.wait && kind == target.family.pool && target.dialect == Dialect::V1;
            Object { at, served: served.clone(), spec, awaits_ready }
        };
        let overrides = self.pool_overrides.as_ref().map(|_| "pool_overrides");
        let pool = object(target.family.pool, &target.pool, specs.pool()?, overrides);
        let overrides = self.class_overrides.as_ref().map(|_| "class_overrides");
        let class = object(target.family.class, &target.class, specs.class()?, overrides);
        let objects = [pool.clone(), class.clone()];
        Ok((pool, class, ResolvedPool { objects, target, family: specs.family, deferrable, refusal }))
    }
}
