//! Proxies and trusted authorities.

use aws_smithy_runtime_api::client::http::SharedHttpClient;
use eks_engine::{Error, Result};
use encoding_rs::UTF_8;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Certificate, NoProxy, Proxy};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::environment::{expand_home, from_environment};
use super::options::Options;
use super::transport::Transport;

/// The link-local addresses at which EC2, ECS and EKS hand out credentials; no proxy can reach them.
const ALWAYS_DIRECT: &str = "169.254.0.0/16,fd00:ec2::/32";

pub struct Network {
    pub http_proxy: Option<String>,
    pub https_proxy: Option<String>,
    pub no_proxy: String,
    pub ca_bundle: Option<Vec<u8>>,
}

impl Network {
    pub fn new(options: &Options) -> Result<Self> {
        let [http, https] = [options.http_proxy.clone(), options.https_proxy.clone()];
        // The environment's proxies are often written without a scheme.
        let inherited = |names: [&str; 2]| {
            from_environment(&names)
                .map(|url| if url.contains("://") { url } else { format!("http://{url}") })
        };
        let no_proxy = options.no_proxy.clone().or_else(|| from_environment(&["NO_PROXY", "no_proxy"]));
        let bundle = options.ca_bundle_file.clone().or_else(|| from_environment(&["AWS_CA_BUNDLE"]));
        Ok(Self {
            https_proxy: https.or_else(|| inherited(["HTTPS_PROXY", "https_proxy"])).or_else(|| http.clone()),
            http_proxy: http.or_else(|| inherited(["HTTP_PROXY", "http_proxy"])),
            no_proxy: no_proxy.map_or(ALWAYS_DIRECT.to_owned(), |hosts| format!("{hosts},{ALWAYS_DIRECT}")),
            ca_bundle: bundle.map(|path| read_bundle(&path)).transpose()?,
        })
    }

    /// The proxy through which to reach an `https://` address.
    pub fn proxy_for(&self, address: &http::Uri) -> Option<&str> {
        let proxy = self.https_proxy.as_deref()?;
        Matcher::builder().https(proxy).no(&*self.no_proxy).build().intercept(address).map(|_| proxy)
    }

    pub fn aws_client(&self) -> Result<SharedHttpClient> {
        let proxies =
            [self.http_proxy.as_ref().map(Proxy::http), self.https_proxy.as_ref().map(Proxy::https)];
        let proxies = proxies.into_iter().flatten().map(|proxy| {
            let unusable = Error::new("a proxy's address is not like http://HOST:PORT")
                .advise("Check http_proxy, https_proxy and their variables.");
            Ok(proxy.map_err(|_| unusable)?.no_proxy(NoProxy::from_string(&self.no_proxy)))
        });
        let authorities = self.ca_bundle.as_deref().map(Certificate::from_pem_bundle).transpose();
        let authorities =
            authorities.map_err(|error| Error::new(error.to_string()).at("custom_ca_bundle"))?;
        Ok(Transport::for_sdk(proxies.collect::<Result<_>>()?, authorities))
    }
}

/// Checked here so that a bad file is reported when the provider is configured.
fn read_bundle(path: &str) -> Result<Vec<u8>> {
    let unusable = |why: String| Error::new(format!("the CA bundle {path:?} {why}")).at("custom_ca_bundle");
    let pem =
        std::fs::read(expand_home(path)).map_err(|error| unusable(format!("cannot be read: {error}")))?;
    let pem = UTF_8.decode_with_bom_removal(&pem).0.into_owned().into_bytes();
    let mut roots = RootCertStore::empty();
    let all_parse =
        CertificateDer::pem_slice_iter(&pem).all(|each| each.is_ok_and(|each| roots.add(each).is_ok()));
    if !all_parse || roots.is_empty() {
        return Err(unusable("is not a list of PEM certificates".to_owned()));
    }
    Ok(pem)
}
