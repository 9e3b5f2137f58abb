//! The clients of one region, each built on first use, and the look-ups that a run shares.

use std::any::Any;
use std::borrow::Borrow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use aws_config::retry::RetryConfig;
use aws_config::{Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use eks_engine::{Reads, Result};
use eks_helm::Fetcher;
use eks_policy::{Account, RoleArn};
use tokio::sync::OnceCell;

use super::cluster_change::ClusterChange;
use super::credentials::RenewOnExpiry;
use super::network::Network;
use super::options::Endpoints;
use super::shared_reads;

/// The `dyn` is for the compiler, which otherwise walks through every client's fields again for each
/// future that holds an `Aws`, to prove it `Send`. That takes minutes.
#[derive(Clone)]
pub struct Aws(Arc<dyn Borrow<Regional> + Send + Sync>);

/// What all the regions of a session share.
pub(super) struct Shared {
    pub sdk: SdkConfig,
    pub account_id: String,
    /// The user, or the session of a role, that the provider acts as.
    pub caller_arn: String,
    pub endpoints: Endpoints,
    pub network: Network,
    pub charts: Fetcher,
    pub cluster_proxy: Option<String>,
    pub cluster_role: Option<RoleArn>,
    /// What signs cluster tokens.
    pub cluster_credentials: SharedCredentialsProvider,
}

struct Regional {
    shared: Arc<Shared>,
    account: Account,
    clients: Clients,
    lookups: Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>,
    /// By cluster. Unlike a look-up, it is never forgotten.
    cluster_changes: Mutex<HashMap<String, ClusterChange>>,
}

/// Each service's accessor and its crate.
macro_rules! clients {
    ($($service:ident: $sdk:ident,)+) => {
        #[derive(Default)]
        struct Clients {
            $($service: OnceLock<$sdk::Client>,)+
        }

        impl Aws {
            $(pub fn $service(&self) -> &$sdk::Client {
                self.regional().clients.$service.get_or_init(|| {
                    let Shared { sdk, endpoints, .. } = self.shared();
                    let region = &self.account().region;
                    let mut config = $sdk::config::Builder::from(sdk).region(Region::new(region.clone()));
                    let sharing = |client| shared_reads::for_aws(client, stringify!($service), region.clone());
                    config.set_http_client(sdk.http_client().map(sharing));
                    if let Some(url) = &endpoints.$service {
                        config = config.endpoint_url(url);
                    }
                    $sdk::Client::from_conf(config.retry_classifier(RenewOnExpiry).build())
                })
            })+
        }
    };
}

clients! {
    autoscaling: aws_sdk_autoscaling,
    ec2: aws_sdk_ec2,
    ecr: aws_sdk_ecr,
    eks: aws_sdk_eks,
    elb: aws_sdk_elasticloadbalancing,
    elbv2: aws_sdk_elasticloadbalancingv2,
    eventbridge: aws_sdk_eventbridge,
    iam: aws_sdk_iam,
    kms: aws_sdk_kms,
    logs: aws_sdk_cloudwatchlogs,
    route53: aws_sdk_route53,
    sqs: aws_sdk_sqs,
    ssm: aws_sdk_ssm,
    sts: aws_sdk_sts,
}

impl Aws {
    pub(super) fn new(shared: Arc<Shared>, region: &str) -> Self {
        let account = Account::new(&shared.account_id, region);
        Self(Arc::new(Regional {
            shared,
            account,
            clients: Clients::default(),
            lookups: Mutex::default(),
            cluster_changes: Mutex::default(),
        }))
    }

    fn regional(&self) -> &Regional {
        (*self.0).borrow()
    }

    /// Clients for one call to another region, such as a registry's. They do not share cached look-ups.
    pub fn in_region(&self, region: &str) -> Self {
        Self::new(self.regional().shared.clone(), region)
    }

    /// For a create that would make a second object if the SDK repeated it after a lost reply.
    pub(crate) fn ec2_without_retries(&self) -> aws_sdk_ec2::Client {
        let config = self.ec2().config().to_builder().retry_config(RetryConfig::disabled());
        aws_sdk_ec2::Client::from_conf(config.build())
    }

    pub fn account(&self) -> &Account {
        &self.regional().account
    }

    /// The user, or the session of a role, that the provider acts as.
    pub fn caller_arn(&self) -> &str {
        &self.regional().shared.caller_arn
    }

    /// The role that the provider assumes to access clusters, if one is configured.
    pub fn cluster_role(&self) -> Option<&RoleArn> {
        self.regional().shared.cluster_role.as_ref()
    }

    /// Whether clusters are reached through `kubernetes.proxy_url`.
    pub fn has_cluster_proxy(&self) -> bool {
        self.regional().shared.cluster_proxy.is_some()
    }

    pub fn charts(&self) -> &Fetcher {
        &self.regional().shared.charts
    }

    pub(super) fn shared(&self) -> &Shared {
        &self.regional().shared
    }

    /// Runs `lookup` once per `key` in this run, and shares the result. A failure is not cached.
    pub async fn once<T>(&self, key: &str, lookup: impl Future<Output = Result<T>>) -> Result<T>
    where
        T: Clone + Send + Sync + 'static,
    {
        let cell = {
            let mut lookups = self.regional().lookups.lock().unwrap_or_else(PoisonError::into_inner);
            let cell = lookups.entry(key.to_owned()).or_insert_with(|| Arc::new(OnceCell::<T>::new()));
            cell.clone().downcast::<OnceCell<T>>().unwrap_or_default()
        };
        cell.get_or_try_init(|| Reads::for_cache(lookup)).await.cloned()
    }

    /// What this process has planned or done to the cluster `name`.
    pub fn cluster_change(&self, name: &str) -> ClusterChange {
        self.regional()
            .cluster_changes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(name)
            .cloned()
            .unwrap_or_default()
    }

    pub fn note_cluster_change(&self, name: &str, note: impl FnOnce(&mut ClusterChange)) {
        let mut cluster_changes =
            self.regional().cluster_changes.lock().unwrap_or_else(PoisonError::into_inner);
        note(cluster_changes.entry(name.to_owned()).or_default());
    }

    /// Clears the cached look-ups. Call it after changing something that a look-up may have read, such as a cluster.
    pub fn forget_lookups(&self) {
        self.regional().lookups.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}
