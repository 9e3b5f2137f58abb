//! Tries the objects that change in a dry run, before anything is written.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eks_engine::{Error, ErrorKind, Remote, Result, Run};
use eks_kube::changes::Changes;
use eks_kube::{Object, Resource, shortened_names};
use eks_parts::manifest::{AppliedAt, Finding};
use futures::future::try_join_all;

use super::blueprint::{Listed, Write};
use super::content::identity;
use super::revisions::Earlier;
use crate::lifecycle::{Context, Phase, Review};

/// How long a plan waits for a cluster that does not answer yet, before it warns and leaves the checks to the apply.
const FIRST_ANSWER: Duration = Duration::from_secs(10);

pub async fn review(
    context: &Context,
    cluster: &str,
    listed: &[Listed],
    earlier: &Earlier,
    review: &mut Review,
) -> Result<()> {
    let before = BTreeMap::from_iter(earlier.objects.values().map(|object| (identity(object), object)));
    let changing =
        Vec::from_iter(listed.iter().filter(|it| before.get(&identity(&it.object)) != Some(&&it.object)));
    // An object is valid or not by the CRD that the manifest is about to write.
    let defined = changing
        .iter()
        .filter(|it| it.object.kind == eks_kube::CRD)
        .flat_map(|it| Resource::defined_by(&it.object.body));
    let defined = BTreeSet::from_iter(defined.map(|resource| (resource.api_version, resource.kind)));
    let is_defined = |object: &Object| defined.contains(&(object.api_version.clone(), object.kind.clone()));
    let checked = Vec::from_iter(changing.iter().copied().filter(|it| !is_defined(&it.object)));

    // The same apply may be about to give the provider access to the cluster.
    context.aws.cluster(cluster).await?;
    if let Some(first) = checked.first().filter(|_| context.phase == Phase::Plan) {
        let briefly = Run::new(FIRST_ANSWER, Default::default());
        briefly.retry(|| first.location.find()).await.map_err(|error| error.of_kind(ErrorKind::NotYet))?;
    }
    let references = BTreeSet::from_iter(context.prior_parts().into_values());
    let checks = Vec::from_iter(checked.iter().map(|it| check(it, &references)));
    let findings = try_join_all(checks).await?;
    refuse_patch_of_doomed(context, listed)?;

    if !earlier.is_imported {
        let changes =
            Changes::between(earlier.objects.values().map(|it| &**it), listed.iter().map(|it| &*it.object));
        if !changes.restarted.is_empty() {
            review.warn("", format!("this restarts the pods of {}", changes.restarted.join(", ")));
        }
    }

    let (mut unserved, mut foreign, mut missing) = (BTreeSet::new(), Vec::new(), Vec::new());
    for (it, finding) in checked.into_iter().zip(findings) {
        let kind = format!("{} in {}", it.object.kind, it.object.api_version);
        match finding {
            // The group of a CRD has a dot, so nothing can add this kind.
            Some(Finding::Unserved) if !it.object.group().contains('.') => {
                let error = Error::new(format!("the cluster does not serve {kind}"));
                return Err(error.advise(format!("Check the apiVersion and the kind of {}.", it.key)));
            }
            Some(Finding::Unserved) => drop(unserved.insert(kind)),
            Some(Finding::Foreign) => foreign.push(it.location.title()),
            Some(Finding::Missing) => missing.push(it.location.title()),
            Some(Finding::Recreated(why)) => {
                review.warn(
                    "",
                    format!("{} will be deleted and created again. The cause is {why}.", it.location.title()),
                );
            }
            None => {}
        }
    }
    let waits =
        "The apply waits five minutes for that, so ignore this warning if the same apply takes care of it.";
    let unserved = Vec::from_iter(unserved);
    let import = match foreign.is_empty() {
        true => String::new(),
        false => {
            try_join_all(Vec::from_iter(listed.iter().map(|it| it.location.find()))).await?;
            let id = import_id(cluster, listed);
            match context.is_new() {
                true => format!(
                    "The apply will fail unless you import it with the id {id:?}, or set patch = true."
                ),
                false => format!(
                    "The apply will fail unless you run `terraform state rm` for this resource, and import it with \
                     the id {id:?}."
                ),
            }
        }
    };
    for (names, problem, advice) in [
        (unserved, "is not served by the cluster yet", waits),
        (missing, "does not exist yet, so it cannot be patched", waits),
        (foreign, "already exists and does not belong to this resource", &import),
    ] {
        if !names.is_empty() {
            review.warn("", format!("{} {problem}. {advice}", shortened_names(&names)));
        }
    }
    Ok(())
}

/// A new `patch` replaces the resource, which deletes the objects that it has owned or imported.
fn refuse_patch_of_doomed(context: &Context, listed: &[Listed]) -> Result<()> {
    let doomed = BTreeSet::from_iter(context.predecessor_parts().into_values());
    let is_doomed = |it: &&Listed| {
        let whole = AppliedAt { location: it.location.clone(), force: false };
        matches!(it.write, Write::Patch { .. }) && doomed.contains(&whole.reference())
    };
    let Some(Listed { location, .. }) = listed.iter().find(is_doomed) else { return Ok(()) };
    let error = Error::new(format!("the apply would delete {} before it could patch it", location.title()));
    Err(error
        .advise("A patch needs no import. Run `terraform state rm` for this resource, and apply again.")
        .at("patch"))
}

async fn check(listed: &Listed, references: &BTreeSet<String>) -> Result<Option<Finding>> {
    match &listed.write {
        Write::Whole(applied) => applied.check(|reference| references.contains(reference)).await,
        Write::Patch { patch, .. } => patch.check().await,
    }
}

/// The id that imports those of the objects that have been found to exist.
pub fn import_id(cluster: &str, listed: &[Listed]) -> String {
    let exists = |it: &&Listed| match &it.write {
        Write::Whole(_) => it.location.latest().is_some(),
        Write::Patch { patch, .. } => patch.is_recorded(),
    };
    format!("{cluster}/{}", Vec::from_iter(listed.iter().filter(exists).map(Listed::id)).join(","))
}
