//! The attributes that every resource has, and how the engine's ledger is stored in them.

use std::collections::BTreeMap;

use eks_engine::{Entry, Error, Ledger, Result};
use eks_parts::tags::TAGS;
use eks_plugin::{Diagnostics, Value, ValueExt};

use crate::provider::{Region, Tags};
use crate::schema::{Argument, Output, Span, arguments, decode, outputs};

arguments! {
    // The lifecycle reads `region` and `tags` where they may be unknown; here they are validated.
    #[expect(dead_code)]
    pub struct Common {
        /// The AWS region of the resource.
        pub region: Option<Region> => replaces(),
        /// Tags for the resource's AWS objects. They override the provider's `default_tags` with the same key.
        pub tags: Tags => mirrors(TAGS),
        /// How long each operation may take. Write a duration such as `"20m"`.
        pub timeouts: Timeouts,
    }
}

arguments! {
    pub struct Timeouts {
        /// How long a create may take.
        pub create: Option<Span>,
        /// How long a refresh, or the look-ups of a plan, may take.
        pub read: Span => default("5m"),
        /// How long an update may take.
        pub update: Option<Span>,
        /// How long a destroy may take.
        pub delete: Option<Span>,
    }
}

outputs! {
    pub struct Bookkeeping {
        /// Defaults to the provider's region.
        region: String,
        /// The resource's id, which is also its import id.
        id: String,
        /// The resource's `tags`, merged with the provider's `default_tags`.
        tags_all: BTreeMap<String, String>,
        /// The objects that the resource manages: the ARN or other reference of each part, by the part's name.
        parts: BTreeMap<String, String>,
        /// The changes that were made outside Terraform and that no argument shows, by the part's name. The next apply
        /// repairs them.
        drift: BTreeMap<String, String>,
        /// The record of which objects belong to this resource.
        ownership: Ownership,
    }
}

outputs! {
    pub struct Ownership {
        /// The value of each part's `terraform-provider-eks/owner` tag. Null between an import and the next apply.
        id: Option<String>,
        /// The id of the AWS account that contains the parts.
        account_id: String,
        /// The stage of each part, by the part's name. Parts of later stages are destroyed first.
        stages: BTreeMap<String, i64>,
        /// True if the resource's create failed, in which case the next apply resumes it. Otherwise null.
        unfinished: Option<bool>,
    }
}

/// Decodes arguments that are all known and have passed validation once.
pub fn arguments_in<T: Argument>(value: &Value) -> Result<T> {
    let mut diagnostics = Diagnostics::default();
    decode(value, &mut diagnostics).ok_or_else(|| {
        let why = diagnostics.errors.first().map(|error| error.detail.to_string());
        Error::new(why.unwrap_or_else(|| "an argument is not known yet".to_owned()))
    })
}

pub fn strings(map: &Value) -> BTreeMap<String, String> {
    map.entries().filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

/// Whether `state` is that of an import whose parts no apply has claimed yet.
pub fn is_imported(state: &Value) -> bool {
    !state.is_null() && state.at("ownership.id").is_null()
}

pub fn ledger(state: &Value) -> Ledger {
    let stages: BTreeMap<_, _> = state.at("ownership.stages").entries().collect();
    let parts = strings(state.at("parts")).into_iter().map(|(name, reference)| {
        let stage = match stages.get(&name) {
            Some(Value::Number(stage)) => u32::try_from(*stage).unwrap_or_default(),
            _ => 0,
        };
        (name, Entry { reference, stage })
    });
    Ledger {
        owner: state.at("ownership.id").as_str().map(Into::into),
        parts: parts.collect(),
        is_unfinished: *state.at("ownership.unfinished") == Value::Bool(true),
    }
}

pub fn store_ledger(state: &mut Value, ledger: &Ledger, account_id: &str) {
    let entries = || ledger.parts.iter();
    let parts: BTreeMap<_, _> =
        entries().map(|(name, entry)| (name.clone(), entry.reference.clone())).collect();
    let ownership = Ownership {
        id: ledger.owner.as_ref().map(ToString::to_string),
        account_id: account_id.to_owned(),
        stages: entries().map(|(name, entry)| (name.clone(), entry.stage.into())).collect(),
        unfinished: ledger.is_unfinished.then_some(true),
    };
    state.set("parts", parts.encode());
    state.set("ownership", ownership.encode());
}
