//! Two resources of one configuration that want the same binding are refused at plan.

use std::collections::BTreeSet;
use std::sync::PoisonError;

use eks_engine::{Error, Graph, Result};

use super::context::Context;
use super::resource::Lifecycle;

impl Lifecycle {
    /// If both resources already have the binding, only the apply refuses them, because an error here would also block
    /// a destroy.
    pub(super) fn reserve_bindings(&self, graph: &Graph, context: &Context) -> Result<()> {
        let mut planned = self.connection.planned_bindings.lock().unwrap_or_else(PoisonError::into_inner);
        let listed: BTreeSet<_> = context.prior_parts().into_values().collect();
        for (reference, title) in graph.bindings() {
            let has_it = listed.contains(&reference);
            let key = format!("{reference}@{}", context.aws.account().region);
            if planned.insert(key, has_it).is_some_and(|other_has_it| !(has_it && other_has_it)) {
                let error =
                    Error::new(format!("another resource of this configuration also manages {title}"));
                return Err(error.advise("A service account has one role: keep it in only one of the two."));
            }
        }
        Ok(())
    }
}
