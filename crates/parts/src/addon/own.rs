//! An add-on with one owner.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use aws_sdk_eks::types::{AddonStatus, ResolveConflicts};
use eks_engine::{Claim, Comparison, Error, Job, Outcome, OwnerTag, Part, Progress, Remote, Result};

use super::catalog::rank;
use super::configuration::{Values, to_json};
use super::field;
use super::managed::{AddonAt, Associations, LiveAddon, NOT_FOUND, Setup, failed, request_for, when_free};
use crate::clients::{Aws, AwsResult};
use crate::tagging::retag_eks;
use crate::tags::{TagChanges, WantedTags};
use crate::{FromReference, fields};

pub const CONFLICT_MODES: &[&str] = ResolveConflicts::values();
/// Tells the check before an upgrade that the add-on's resource upgrades it with the cluster.
pub const FOLLOWS_TAG: &str = "terraform-provider-eks/follows-cluster";
const KIND: &str = "addon";
const REPLACE: &str = "Replace the add-on. That does not remove its software from the cluster.";

#[derive(Clone)]
pub struct OwnAddonAt {
    pub addon: AddonAt,
    /// Deleting it leaves its software in the cluster.
    pub preserve: bool,
    /// Software that is left behind stops using its role, because that is about to be deleted.
    pub unbinds: bool,
    pub reads_associations: bool,
}

#[derive(Clone)]
pub enum WantedVersion {
    /// EKS's default at first, and from then on whatever is live.
    Any,
    Exactly(String),
    AtLeast(String),
}

pub struct OwnAddon {
    pub at: OwnAddonAt,
    pub version: WantedVersion,
    /// Whether it has the [`FOLLOWS_TAG`]. With `None`, that stays as it is.
    pub follows_cluster: Option<bool>,
    pub values: Values,
    pub role_arn: Option<String>,
    /// Whether `role_arn` is the argument `service_account_role_arn`.
    pub mirrors_role: bool,
    pub associations: Option<Associations>,
    /// One of [`CONFLICT_MODES`].
    pub conflicts: String,
    pub wait: bool,
    pub tags: WantedTags,
}

impl FromReference for OwnAddonAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [cluster, name] = fields(reference, KIND)?.map(str::to_owned);
        Some(Self {
            addon: AddonAt { aws: aws.clone(), cluster, name },
            preserve: false,
            unbinds: false,
            reads_associations: false,
        })
    }
}

#[async_trait]
impl Remote for OwnAddonAt {
    type Live = LiveAddon;

    fn reference(&self) -> String {
        format!("{KIND}:{}/{}", self.addon.cluster, self.addon.name)
    }

    fn title(&self) -> String {
        format!("add-on {:?}", self.addon.name)
    }

    async fn observe(&self) -> Result<Option<LiveAddon>> {
        let Some(mut live) = self.addon.read().await? else { return Ok(None) };
        if self.reads_associations {
            live.setup.associations = Some(self.addon.associations(&live).await?);
        }
        Ok(Some(live))
    }

    fn claim(&self, live: &LiveAddon) -> Claim {
        Claim::from_tags(&live.tags)
    }

    /// An add-on that is being created or updated does not count as busy: without nodes, that lasts 15 minutes.
    fn busy(&self, live: &LiveAddon) -> Option<String> {
        (live.status == AddonStatus::Deleting).then(|| live.condition())
    }

    fn has_failed(&self, live: &LiveAddon) -> bool {
        live.status == AddonStatus::CreateFailed
    }

    async fn set_owner_tag(&self, live: &LiveAddon, owner_tag: Option<&OwnerTag>) -> Result<()> {
        retag_eks(&self.addon.aws, &live.arn, TagChanges::of_owner(owner_tag)).await
    }

    async fn delete(&self, live: &LiveAddon, job: &Job) -> Result<()> {
        let AddonAt { aws, cluster, name } = &self.addon;
        // After a failed create, the software in the cluster may be an existing installation that EKS could not take
        // over.
        let preserve = self.preserve || live.status == AddonStatus::CreateFailed;
        let request = aws.eks().delete_addon().cluster_name(cluster).addon_name(name).preserve(preserve);
        let lock = self.addon.lock().await;
        let is_bound = live.setup.role_arn.is_some() || !live.association_arns.is_empty();
        if self.preserve
            && self.unbinds
            && is_bound
            && matches!(live.status, AddonStatus::Active | AddonStatus::Degraded)
        {
            let associations = (!live.association_arns.is_empty()).then(Associations::new);
            let unbound = Setup { role_arn: None, associations, ..live.setup.clone() };
            self.addon.change(unbound, ResolveConflicts::Preserve, job).await?;
        }
        when_free(request.send().aws().await).unless(NOT_FOUND)?;
        drop(lock);
        job.wait("it to be deleted", || async {
            match self.addon.read().await? {
                Some(live) if live.status == AddonStatus::DeleteFailed => Err(failed("delete", &live.issues)),
                Some(live) => Ok(Progress::Waiting(live.condition())),
                None => Ok(Progress::Done(())),
            }
        })
        .await?;
        self.addon.restore_switches(job).await
    }
}

impl OwnAddon {
    fn follows_tag(&self) -> Option<(String, String)> {
        (self.follows_cluster == Some(true)).then(|| (FOLLOWS_TAG.to_owned(), "true".to_owned()))
    }
}

#[async_trait]
impl Part for OwnAddon {
    type Remote = OwnAddonAt;

    fn remote(&self) -> &OwnAddonAt {
        &self.at
    }

    fn compare(&self, live: &LiveAddon, comparison: &mut Comparison) {
        let (addon, installed) = (&self.at.addon, &live.setup.version);
        match &self.version {
            WantedVersion::Exactly(version) => comparison.mirror(field::VERSION, version, installed),
            WantedVersion::AtLeast(newest) if rank(installed) < rank(newest) => {
                comparison.differs(format!("{installed} is older than {newest}"));
            }
            _ => {}
        }
        let share = addon.owners_share(&self.values, live);
        let text = |values| Some(values).filter(|values: &&Values| !values.is_empty()).map(to_json);
        let seen = if share == self.values { &self.values } else { &share };
        comparison.mirror(field::CONFIGURATION, &text(&self.values), &text(seen));
        match self.mirrors_role {
            true => comparison.mirror(field::SERVICE_ACCOUNT_ROLE_ARN, &self.role_arn, &live.setup.role_arn),
            false => comparison.field("role", &self.role_arn, &live.setup.role_arn),
        }
        comparison.field("Pod Identity associations", &self.associations, &live.setup.associations);
        self.tags.compare(&live.tags, comparison);

        if self.follows_cluster.is_some_and(|follows| follows != live.tags.contains_key(FOLLOWS_TAG)) {
            comparison.differs("the tag that says whether it follows the cluster changed");
        }
        let pins = addon.pins(&self.values, &live.tags);
        if !(pins.set.is_empty() && pins.remove.is_empty()) {
            comparison.differs("the tags that record which Windows keys it sets changed");
        }
        match live.status {
            AddonStatus::Deleting => comparison.departs(format!("is {}", live.condition())),
            AddonStatus::UpdateFailed => comparison.differs(live.condition()),
            AddonStatus::Degraded | AddonStatus::CreateFailed => {
                comparison.warn(format!("is {}", live.condition()))
            }
            _ => {}
        }
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let addon = &self.at.addon;
        let _lock = addon.lock().await;
        let values = addon.with_others(&self.values, None).await;
        let tags = self
            .tags
            .with_owner_tag(&job.owner_tag)
            .into_iter()
            .chain(addon.pins(&self.values, &BTreeMap::new()).set)
            .chain(self.follows_tag());
        let version = match &self.version {
            WantedVersion::Exactly(version) | WantedVersion::AtLeast(version) => Some(version.clone()),
            WantedVersion::Any => None,
        };
        // On create, PRESERVE means NONE.
        let conflicts =
            Some(self.conflicts.as_str().into()).filter(|mode| *mode != ResolveConflicts::Preserve);
        let request = addon.aws.eks().create_addon().cluster_name(&addon.cluster).addon_name(&addon.name);
        let request = request
            .set_addon_version(version)
            .set_configuration_values((!values.is_empty()).then(|| to_json(&values)))
            .set_service_account_role_arn(self.role_arn.clone())
            .set_pod_identity_associations(request_for(
                self.associations.as_ref().filter(|all| !all.is_empty()),
            )?)
            .resolve_conflicts(conflicts.unwrap_or(ResolveConflicts::None))
            .set_tags(Some(tags.collect()));
        when_free(request.send().aws().await).map(drop)
    }

    async fn update(&self, _: &LiveAddon, job: &Job) -> Result<()> {
        let addon = &self.at.addon;
        let _lock = addon.lock().await;
        let Some(live) = self.at.observe().await? else {
            return Err(Error::new("it has just been deleted").transient_for(Error::PROPAGATION));
        };
        let setup = Setup {
            version: match &self.version {
                WantedVersion::Exactly(version) => version.clone(),
                WantedVersion::AtLeast(newest) if rank(&live.setup.version) < rank(newest) => newest.clone(),
                _ => live.setup.version.clone(),
            },
            values: addon.with_others(&self.values, Some(&live)).await,
            role_arn: self.role_arn.clone(),
            associations: self.associations.clone(),
        };
        // A pin tag is written before its configuration key is set, and removed after the key is.
        let (mut tags, pins) = (self.tags.changes(&live.tags), addon.pins(&self.values, &live.tags));
        tags.set.extend(pins.set);
        match live.tags.contains_key(FOLLOWS_TAG) {
            true => tags.remove.extend((self.follows_cluster == Some(false)).then(|| FOLLOWS_TAG.to_owned())),
            false => tags.set.extend(self.follows_tag()),
        }
        retag_eks(&addon.aws, &live.arn, tags).await?;
        if setup != live.setup || live.status == AddonStatus::UpdateFailed {
            if live.status == AddonStatus::CreateFailed {
                return Err(failed("create", &live.issues).advise(REPLACE));
            }
            if live.is_changing() {
                return Err(Error::new(format!("it is {}", live.condition())).transient_for(Duration::MAX));
            }
            let associations =
                setup.associations.filter(|wanted| Some(wanted) != live.setup.associations.as_ref());
            addon.change(Setup { associations, ..setup }, self.conflicts.as_str().into(), job).await?;
        }
        retag_eks(&addon.aws, &live.arn, TagChanges { remove: pins.remove, set: BTreeMap::new() }).await
    }

    async fn await_ready(&self, _: &LiveAddon, job: &Job) -> Result<()> {
        let (addon, started) = (&self.at.addon, Instant::now());
        job.wait("it to be ACTIVE", || async {
            let Some(live) = addon.read().await? else { return Err(Error::new("someone has deleted it")) };
            match live.status {
                AddonStatus::CreateFailed => Err(failed("create", &live.issues).advise(REPLACE)),
                AddonStatus::UpdateFailed => Err(failed("update", &live.issues)),
                AddonStatus::Active => Ok(Progress::Done(())),
                _ if !self.wait || addon.awaits_nodes(&live, started).await => Ok(Progress::Done(())),
                _ => Ok(Progress::Waiting(live.condition())),
            }
        })
        .await
    }
}
