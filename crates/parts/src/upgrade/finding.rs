//! What a check is given, and what it returns.

use std::collections::BTreeSet;
use std::fmt;

use eks_engine::Claim;

use crate::clients::Aws;
use crate::cluster::terms::KubernetesVersion;

pub(super) struct Subject<'a> {
    pub aws: &'a Aws,
    pub cluster: &'a str,
    pub current: KubernetesVersion,
    pub target: KubernetesVersion,
    /// Those of the control plane.
    pub subnet_ids: &'a BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

pub struct Finding {
    pub severity: Severity,
    pub problem: String,
    pub remedy: String,
    /// The claim of a resource of this provider that could fix it right after the control plane's upgrade.
    pub fixer: Option<Claim>,
}

impl Finding {
    pub(super) fn error(problem: String, remedy: impl Into<String>) -> Self {
        Self { severity: Severity::Error, problem, remedy: remedy.into(), fixer: None }
    }

    pub(super) fn warning(problem: String, remedy: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(problem, remedy) }
    }

    /// `claim` is the one on the object at fault.
    pub(super) fn fixable_by(self, claim: Claim) -> Self {
        Self { fixer: matches!(claim, Claim::Owned(Some(_))).then_some(claim), ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}. {}", self.problem, self.remedy)
    }
}
