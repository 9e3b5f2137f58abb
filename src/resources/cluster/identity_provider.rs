//! The arguments of a cluster's OIDC identity provider.

use std::collections::BTreeMap;

use eks_parts::cluster::identity_provider::Settings;

use crate::schema::{Stored, arguments, check_name, text};

arguments! {
    pub struct IdentityProviderArguments {
        /// The name of this configuration in EKS.
        name: ConfigName => default("oidc"),
        /// The issuer's `https://` URL, as in the `iss` claim of its tokens. EKS must be able to reach it over the
        /// internet.
        issuer_url: IssuerUrl,
        /// The client id that tokens must have as their audience.
        client_id: Claim,
        /// The claim that has the user's name. Defaults to `sub`.
        username_claim: Option<Claim>,
        /// The text to put before user names. Defaults to the issuer's URL and `#`, except for the claim `email`.
        /// With `-`, there is none.
        username_prefix: Option<Prefix>,
        /// The claim that has the user's groups.
        groups_claim: Option<Claim>,
        /// The text to put before group names.
        groups_prefix: Option<Prefix>,
        /// The claims that a token must have, with their values.
        required_claims: BTreeMap<String, String>,
    }
}

text! {
    pub struct ConfigName = |name| check_name(name, 1..=100, "-_.");

    pub struct IssuerUrl = |url| match url.strip_prefix("https://") {
        Some(rest) if !rest.is_empty() && !rest.contains(['?', '#', ' ']) && !rest.contains("/.well-known/") => Ok(()),
        _ => Err(format!("{url:?} is not an issuer; write an https:// URL without a query, and without /.well-known/")),
    };

    pub struct Claim = |text| if text.trim().is_empty() { Err("is blank; write a value".to_owned()) } else { Ok(()) };

    pub struct Prefix = |prefix| match prefix.is_empty() || prefix.contains("system:") {
        true => Err(format!("{prefix:?} is empty or contains \"system:\", which EKS refuses; write it like \"oidc:\"")),
        false => Ok(()),
    };
}

impl IdentityProviderArguments {
    pub fn settings(&self) -> Settings {
        Settings {
            name: self.name.to_string(),
            issuer_url: self.issuer_url.to_string(),
            client_id: self.client_id.to_string(),
            username_claim: self.username_claim.as_ref().map(ToString::to_string),
            username_prefix: self.username_prefix.as_ref().map(ToString::to_string),
            groups_claim: self.groups_claim.as_ref().map(ToString::to_string),
            groups_prefix: self.groups_prefix.as_ref().map(ToString::to_string),
            required_claims: self.required_claims.clone(),
        }
    }

    pub fn describing(settings: Settings) -> Stored<Self> {
        Stored::<Self> {
            name: Some(settings.name),
            issuer_url: Some(settings.issuer_url),
            client_id: Some(settings.client_id),
            username_claim: settings.username_claim,
            username_prefix: settings.username_prefix,
            groups_claim: settings.groups_claim,
            groups_prefix: settings.groups_prefix,
            required_claims: Some(settings.required_claims),
        }
    }
}
