//! A configured provider: who it is, and what all its regions share.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use eks_engine::{Error, Result, Run};
use eks_helm::Fetcher;
use strip_bom::StripBom;

use super::aws::Shared;
use super::environment::{expand_home, from_environment};
use super::network::Network;
use super::options::{AccessKey, Options};
use super::transport::ATTEMPT_TIMEOUT;
use super::{Aws, AwsResult, credentials};
use crate::tags::{IgnoredTags, WantedTags};

/// The SDK retries only briefly. After that the engine retries, because it knows the deadline.
const DEFAULT_ATTEMPTS: u32 = 4;

pub struct Session {
    shared: Arc<Shared>,
    default_region: String,
    default_tags: Arc<BTreeMap<String, String>>,
    ignored_tags: Arc<IgnoredTags>,
    regions: Mutex<HashMap<String, Aws>>,
}

impl Session {
    /// Resolves the credentials and asks STS whose they are, so that bad credentials give a single, early error.
    pub async fn open(options: Options, run: &Run) -> Result<Self> {
        let network = Network::new(&options)?;
        let sdk = load(&options, &network).await?;
        let default_region = sdk.region().map(ToString::to_string).ok_or_else(|| {
            Error::new("no AWS region is set")
                .advise("Set `region` in the provider block, or AWS_REGION.")
                .at("region")
        })?;
        let sts = |credentials: &SharedCredentialsProvider| {
            let mut sts = aws_sdk_sts::config::Builder::from(&sdk).credentials_provider(credentials.clone());
            if let Some(url) = &options.endpoints.sts {
                sts = sts.endpoint_url(url);
            }
            aws_sdk_sts::Client::from_conf(sts.retry_classifier(credentials::RenewOnExpiry).build())
        };

        let source = sdk
            .credentials_provider()
            .ok_or_else(|| Error::new("the AWS SDK has no credentials provider"))?;
        let mut identity = credentials::cached(source);
        let web_identity = options.web_identity.as_ref();
        identity = web_identity
            .and_then(|web| credentials::from_web_identity(&sts(&identity), web))
            .unwrap_or(identity);
        for role in &options.assume_role {
            identity = credentials::assumed(&sts(&identity), role).unwrap_or(identity);
        }
        run.retry(|| credentials::fetch(&identity)).await?;
        let client = sts(&identity);
        let caller = run.retry(|| async { client.get_caller_identity().send().aws().await }).await?;
        let account_id = caller.account.ok_or_else(|| Error::new("STS did not say which account this is"))?;

        let shared = Shared {
            cluster_credentials: options.cluster_role.as_ref().map_or_else(
                || identity.clone(),
                |role| credentials::assumed_plainly(&client, role.to_string()),
            ),
            cluster_role: options.cluster_role,
            cluster_proxy: options.cluster_proxy,
            sdk: sdk.into_builder().credentials_provider(identity).build(),
            account_id,
            caller_arn: caller.arn.unwrap_or_default(),
            endpoints: options.endpoints,
            charts: Fetcher::new(eks_helm::Network {
                http_proxy: network.http_proxy.clone(),
                https_proxy: network.https_proxy.clone(),
                no_proxy: Some(network.no_proxy.clone()),
                ca_bundle: network.ca_bundle.clone(),
            }),
            network,
        };
        tracing::debug!("acting as {} in {default_region}", shared.caller_arn);
        Ok(Self {
            shared: Arc::new(shared),
            default_region,
            default_tags: Arc::new(options.default_tags),
            ignored_tags: Arc::new(options.ignored_tags),
            regions: Mutex::default(),
        })
    }

    /// The clients of `region`, or of the provider's own.
    pub fn region(&self, region: Option<&str>) -> Aws {
        let region = region.unwrap_or(&self.default_region);
        let mut regions = self.regions.lock().unwrap_or_else(PoisonError::into_inner);
        regions.entry(region.to_owned()).or_insert_with(|| Aws::new(self.shared.clone(), region)).clone()
    }

    /// A resource's `tags_all`, given its `tags`.
    pub fn tags_all(&self, tags: BTreeMap<String, String>) -> BTreeMap<String, String> {
        self.wanted_tags((*self.default_tags).clone()).with(tags).into_map()
    }

    pub fn wanted_tags(&self, tags_all: BTreeMap<String, String>) -> WantedTags {
        WantedTags::new(self.default_tags.clone(), self.ignored_tags.clone()).with(tags_all)
    }
}

/// The SDK's configuration, with the credentials that any role is then assumed with.
async fn load(options: &Options, network: &Network) -> Result<SdkConfig> {
    let http = network.aws_client()?;
    let attempts = match options.max_retries {
        Some(retries) => retries + 1,
        None => from_environment(&["AWS_MAX_ATTEMPTS"])
            .and_then(|text| text.parse().ok())
            .unwrap_or(DEFAULT_ATTEMPTS),
    };
    let retries = RetryConfig::standard().with_max_attempts(attempts.max(1));
    let timeouts = TimeoutConfig::builder().connect_timeout(Duration::from_secs(10));
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .http_client(http.clone())
        .identity_cache(IdentityCache::no_cache())
        .retry_config(retries.with_initial_backoff(Duration::from_millis(100)))
        .timeout_config(timeouts.operation_attempt_timeout(ATTEMPT_TIMEOUT).build())
        .profile_files(shared_files(options));
    if let Some(region) = &options.region {
        loader = loader.region(aws_config::Region::new(region.clone()));
    }
    if let Some(profile) = &options.profile {
        loader = loader.profile_name(profile);
    }
    if let Some(fips) = options.use_fips_endpoint {
        loader = loader.use_fips(fips);
    }
    if let Some(dual_stack) = options.use_dualstack_endpoint {
        loader = loader.use_dual_stack(dual_stack);
    }
    let sdk = loader.load().await;

    let chosen = match (&options.access_key, &options.profile) {
        (Some(AccessKey { id, secret, session_token }), _) => SharedCredentialsProvider::new(
            Credentials::new(id, secret, session_token.clone(), None, "provider block"),
        ),
        // The SDK's own chain would let the environment win over the profile.
        (_, Some(profile)) => {
            let context =
                ProviderConfig::without_region().with_region(sdk.region().cloned()).with_http_client(http);
            let provider =
                ProfileFileCredentialsProvider::builder().configure(&context).profile_name(profile);
            SharedCredentialsProvider::new(provider.profile_files(shared_files(options)).build())
        }
        _ => return Ok(sdk),
    };
    Ok(sdk.into_builder().credentials_provider(chosen).build())
}

fn shared_files(options: &Options) -> EnvConfigFiles {
    let mut files = EnvConfigFiles::builder()
        .include_default_config_file(options.shared_config_files.is_empty())
        .include_default_credentials_file(options.shared_credentials_files.is_empty());
    for (kind, paths) in [
        (EnvConfigFileKind::Config, &options.shared_config_files),
        (EnvConfigFileKind::Credentials, &options.shared_credentials_files),
    ] {
        for path in paths {
            // A missing file counts as empty, as the default files do.
            let contents = std::fs::read_to_string(expand_home(path)).unwrap_or_default();
            files = files.with_contents(kind, contents.strip_bom());
        }
    }
    files.build()
}
