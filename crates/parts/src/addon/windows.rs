//! The VPC CNI's switches for Windows. EKS's controller reads them from a ConfigMap, which a managed vpc-cni add-on
//! rewrites from its own configuration.
//!
//! The users are recorded in a ConfigMap of our own, because the add-on and its ConfigMap can be deleted at any time.

use async_trait::async_trait;
use aws_sdk_eks::types::{AddonStatus, ResolveConflicts};
use eks_engine::{
    Claim, Comparison, Edit, Edits, Error, Job, KEY_PREFIX, Part, Reads, Remote, Result, Reverted, Shared,
    Users, acquire, release,
};
use futures::try_join;
use serde_json::Value as Json;

use super::managed::{AddonAt, LiveAddon};
use crate::access::config_map::SharedConfigMap;
use crate::clients::Aws;
use crate::{FromReference, fields};

pub const VPC_CNI: &str = "vpc-cni";

const KIND: &str = "vpc-cni-setting";
const CONFIG_MAP: &str = "amazon-vpc-cni";
const RECORD: &str = "terraform-provider-eks-windows";
pub(super) const ON: &str = "true";

pub struct Switch {
    in_config_map: &'static str,
    pub(super) in_addon: &'static str,
}

pub const IPAM: Switch = Switch { in_config_map: "enable-windows-ipam", in_addon: "enableWindowsIpam" };
pub const PREFIX_DELEGATION: Switch =
    Switch { in_config_map: "enable-windows-prefix-delegation", in_addon: "enableWindowsPrefixDelegation" };
pub(super) const SWITCHES: [&Switch; 2] = [&IPAM, &PREFIX_DELEGATION];

impl Switch {
    /// The key of the add-on's tag that records the value that `eks_addon`'s own configuration gives the switch.
    pub(super) fn pin_key(&self) -> String {
        format!("{KEY_PREFIX}sets.{}", self.in_addon)
    }
}

#[derive(Clone)]
pub struct WindowsSetting {
    pub aws: Aws,
    pub cluster: String,
    pub switch: &'static Switch,
}

pub struct LiveSetting {
    addon: Option<LiveAddon>,
    config_map: SharedConfigMap,
    /// The record of users. Its data keeps the values from before the first user, under their original keys.
    record: SharedConfigMap,
}

impl FromReference for WindowsSetting {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [cluster, key] = fields(reference, KIND)?;
        let switch = SWITCHES.into_iter().find(|switch| switch.in_config_map == key)?;
        Some(Self { aws: aws.clone(), cluster: cluster.to_owned(), switch })
    }
}

impl WindowsSetting {
    fn addon(&self) -> AddonAt {
        AddonAt { aws: self.aws.clone(), cluster: self.cluster.clone(), name: VPC_CNI.to_owned() }
    }

    fn in_addon<'a>(&self, live: &'a LiveSetting) -> Option<&'a str> {
        live.addon.as_ref()?.setup.values.get(self.switch.in_addon)?.as_str()
    }

    pub(super) fn in_config_map<'a>(&self, live: &'a LiveSetting) -> Option<&'a str> {
        live.config_map.get(self.switch.in_config_map)
    }

    pub(super) fn is_in_force(&self, live: &LiveSetting) -> bool {
        self.is_there(live) && self.in_config_map(live) == Some(ON)
    }

    fn pin<'a>(&self, live: &'a LiveSetting) -> Option<&'a str> {
        live.addon.as_ref()?.tags.get(&self.switch.pin_key()).map(String::as_str)
    }

    fn check_pin(&self, live: &LiveSetting) -> Result<()> {
        match self.pin(live) {
            None | Some(ON) => Ok(()),
            Some(_) => {
                Err(Error::new(format!("the eks_addon for {VPC_CNI} turns {} off", self.switch.in_addon))
                    .advise("Remove that key from its configuration; Windows node groups set it themselves."))
            }
        }
    }

    /// Changes this one key, and keeps whatever has been edited in the cluster.
    async fn set_in_addon(&self, value: Option<&str>, job: &Job) -> Result<()> {
        let at = self.addon();
        let _lock = at.lock().await;
        let Some(LiveAddon { mut setup, .. }) = at.read().await?.filter(|live| !live.is_changing()) else {
            return Ok(());
        };
        match value {
            Some(value) => setup.values.insert(self.switch.in_addon.to_owned(), Json::from(value)),
            None => setup.values.shift_remove(self.switch.in_addon),
        };
        at.change(setup, ResolveConflicts::Preserve, job).await
    }

    pub(super) async fn set_in_config_map(&self, live: &LiveSetting, value: Option<&str>) -> Result<()> {
        let at = self.addon();
        let _lock = at.lock().await;
        // An add-on that has been created meanwhile would report the edit as a conflict.
        if at.read().await?.is_some_and(|addon| addon.is_changing()) {
            return Ok(());
        }
        let data = [(self.switch.in_config_map.to_owned(), value.map(str::to_owned))];
        live.config_map.write(data.into(), Edits::new()).await
    }
}

#[async_trait]
impl Remote for WindowsSetting {
    type Live = LiveSetting;

    const OWNED: bool = false;

    fn reference(&self) -> String {
        format!("{KIND}:{}/{}", self.cluster, self.switch.in_config_map)
    }

    fn title(&self) -> String {
        format!("the VPC CNI's setting {}", self.switch.in_config_map)
    }

    async fn observe(&self) -> Result<Option<LiveSetting>> {
        if self.aws.find_cluster(&self.cluster).await?.is_none() {
            return Ok(None);
        }
        let read = |name| SharedConfigMap::read(&self.aws, &self.cluster, name);
        let at = self.addon();
        // The record is read after the edit that it explains. Only a refresh, which acts on neither, asks for it early.
        let early = async { if Reads::is_refresh() { read(RECORD).await } else { Ok(None) } };
        let (Some(config_map), addon, _) = try_join!(read(CONFIG_MAP), at.read(), early)? else {
            return Ok(None);
        };
        // An add-on whose creation failed has not taken over the ConfigMap.
        let addon = addon.filter(|addon| addon.status != AddonStatus::CreateFailed);
        Ok(read(RECORD).await?.map(|record| LiveSetting { addon, config_map, record }))
    }

    fn claim(&self, live: &LiveSetting) -> Claim {
        self.users(live).claim()
    }

    fn users(&self, live: &LiveSetting) -> Users {
        Users::read_inline(self.switch.in_config_map, live.record.annotations())
    }

    fn busy(&self, live: &LiveSetting) -> Option<String> {
        let addon = live.addon.as_ref().filter(|addon| addon.is_changing())?;
        Some(format!("add-on {VPC_CNI} is {}", addon.condition()))
    }

    async fn delete(&self, live: &LiveSetting, job: &Job) -> Result<()> {
        release(self, live, job).await
    }
}

#[async_trait]
impl Shared for WindowsSetting {
    async fn record(&self, live: &LiveSetting, changes: Edits, _: &Job) -> Result<()> {
        let before = [
            (self.switch.in_addon, self.in_addon(live)),
            (self.switch.in_config_map, self.in_config_map(live)),
        ];
        let data = match (self.users(live).user_ids.len(), changes.values().all(Option::is_none)) {
            (0, _) => before
                .map(|(key, old)| (key.to_owned(), old.filter(|old| *old != ON).map(str::to_owned)))
                .into(),
            (1, true) => before.map(|(key, _)| (key.to_owned(), None)).into(),
            _ => Edits::new(),
        };
        live.record.write(data, changes).await
    }

    async fn revert(&self, live: &LiveSetting, _: Edits, job: &Job) -> Result<Reverted> {
        if self.pin(live).is_some() {
            return Ok(Reverted::Wholly);
        }
        if self.in_addon(live) == Some(ON) {
            self.set_in_addon(live.record.get(self.switch.in_addon), job).await?;
        } else if self.in_config_map(live) == Some(ON) {
            self.set_in_config_map(live, live.record.get(self.switch.in_config_map)).await?;
        } else {
            return Ok(Reverted::Wholly);
        }
        Ok(Reverted::Partly)
    }
}

#[async_trait]
impl Edit for WindowsSetting {
    fn is_there(&self, live: &LiveSetting) -> bool {
        (if live.addon.is_some() { self.in_addon(live) } else { self.in_config_map(live) }) == Some(ON)
    }

    async fn apply(&self, live: &LiveSetting, _: Edits, job: &Job) -> Result<()> {
        self.check_pin(live)?;
        match live.addon.is_some() && !self.is_there(live) {
            true => self.set_in_addon(Some(ON), job).await,
            false => self.set_in_config_map(live, Some(ON)).await,
        }
    }
}

#[async_trait]
impl Part for WindowsSetting {
    type Remote = Self;

    fn remote(&self) -> &Self {
        self
    }

    fn compare(&self, live: &LiveSetting, comparison: &mut Comparison) {
        if !self.is_in_force(live) {
            comparison.differs(format!("{} is off", self.switch.in_config_map));
        }
    }

    async fn prepare(&self, live: Option<&LiveSetting>) -> Result<()> {
        live.map_or(Ok(()), |live| self.check_pin(live))
    }

    async fn create(&self, job: &Job) -> Result<()> {
        acquire(self, None, job).await
    }

    async fn update(&self, live: &LiveSetting, job: &Job) -> Result<()> {
        acquire(self, Some(live), job).await
    }
}
