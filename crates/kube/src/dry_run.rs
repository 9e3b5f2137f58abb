//! Asks the API server whether it would accept an object. Writes nothing.

use crate::apply::Mode;
use crate::resource::built_in;
use crate::{Api, Detail, Error, Live, Object, Resource, Result, Write, failure};

/// Used in place of a namespace that does not exist yet. It always exists, because Kubernetes refuses to delete it.
const SUBSTITUTE_NAMESPACE: &str = "default";
/// The server's words for an IP address or a port that another Service currently has.
const TAKEN: &str = "already allocated";

impl Api {
    /// The same operation for one that writes nothing. If `namespace` is missing, it asks for no object in there.
    pub async fn checking_namespace(&self, namespace: &str) -> Self {
        let address = Resource::regular("v1", "Namespace", false).address("", namespace);
        // An identity that is limited to a namespace may be unable to read it.
        let is_missing = matches!(self.get(&address, Detail::Metadata).await, Ok(None));
        Self { missing_namespace: is_missing.then(|| namespace.to_owned()), ..self.clone() }
    }

    pub(crate) fn lacks_namespace_of(&self, object: &Object, resource: &Resource) -> bool {
        resource.namespaced && self.missing_namespace.is_some() && object.namespace == self.missing_namespace
    }

    /// The object as it would be after an apply, with the `managedFields` that the apply would record.
    pub async fn preview(&self, object: &Object) -> Result<Live> {
        self.submit_without_duplicates(&mut object.clone(), Mode::TryApply).await
    }

    /// Fails if the object is invalid. Other refusals, such as those of a webhook or a quota, are ignored, because they
    /// may depend on objects that the caller creates first. `is_replaced` says that the caller will delete the live
    /// object first.
    pub async fn dry_run(&self, write: &Write, is_replaced: bool) -> Result<()> {
        let mut object = write.object.clone();
        let outcome = match self.try_in_own_namespace(&mut object).await {
            Some(outcome) => outcome,
            None => {
                object.namespace = Some(SUBSTITUTE_NAMESPACE.to_owned());
                let outcome = self.submit_without_duplicates(&mut object, Mode::TryApply).await;
                // A namesake in the substitute may be the cause.
                if invalidity(&outcome).is_some() && self.find(&object).await?.is_some() {
                    return Ok(());
                }
                outcome
            }
        };
        let Some(reason) = invalidity(&outcome) else { return Ok(()) };
        let refused = |reason: &str, is_permanent: bool| {
            Err(Error::Refused {
                object: write.object.to_string(),
                reason: reason.to_owned(),
                // The same apply may upgrade a CRD, or delete a Service.
                is_permanent: is_permanent
                    && built_in(&object.api_version, &object.kind).is_some()
                    && !reason.contains(TAKEN),
                blames_live: !is_permanent && !reason.contains(TAKEN),
            })
        };
        let (Err(error), Some(_)) = (&outcome, &write.live) else { return refused(reason, true) };
        if !error.has_code(422) {
            return refused(reason, true);
        }
        // The live object may be the cause, so try a create. The server validates it before it checks the name.
        match invalidity(&self.submit(&object, Mode::TryCreate).await) {
            Some(alone) if !alone.contains(TAKEN) => refused(alone, true),
            _ if is_replaced || write.may_overcome(error, self.manager) => Ok(()),
            _ => refused(reason, false),
        }
    }

    /// `None` if the object's namespace is missing.
    async fn try_in_own_namespace(&self, object: &mut Object) -> Option<Result<Live>> {
        let resource = self.resource(&object.api_version, &object.kind).await.ok().flatten();
        if resource.is_some_and(|resource| self.lacks_namespace_of(object, &resource)) {
            return None;
        }
        let outcome = self.submit_without_duplicates(object, Mode::TryApply).await;
        let is_missing = |error: &Error| error.has_code(404) && error.mentions("namespaces \"");
        Some(outcome).filter(|outcome| !outcome.as_ref().is_err_and(is_missing))
    }
}

fn invalidity(outcome: &Result<Live>) -> Option<&str> {
    let error = outcome.as_ref().err()?;
    let is_invalid = matches!(error.code(), Some(400 | 413 | 422 | 500)) && !error.is_transient();
    error.reason().filter(|reason| is_invalid && failure::is_about_the_object(reason))
}
