//! Names a release's objects in a form that a state can keep, so that a refresh can read them along with the record.

use eks_kube::{Api, Detail, Object, Resource};

use super::Record;

impl Record {
    /// `API_VERSION KIND NAMESPACE NAME` for each object of the manifest, and only the name for each CRD in `crds/`.
    pub fn leads(&self) -> Vec<String> {
        let objects = self.objects.iter().map(|Object { api_version, kind, namespace, name, .. }| {
            format!("{api_version} {kind} {} {name}", namespace.as_deref().unwrap_or_default())
        });
        objects.chain(self.crd_names().into_iter().map(str::to_owned)).collect()
    }
}

pub(super) async fn prefetch(api: &Api, lead: &str) {
    match Vec::from_iter(lead.splitn(4, ' '))[..] {
        [api_version, kind, namespace, name] => {
            if let Ok(Some(resource)) = api.resource(api_version, kind).await {
                api.prefetch(&resource.address(namespace, name), Detail::Whole).await;
            }
        }
        _ => api.prefetch(&Resource::crds().address("", lead), Detail::Metadata).await,
    }
}
