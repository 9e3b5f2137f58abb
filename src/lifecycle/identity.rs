//! A resource's identity, which Terraform 1.12 and later store beside its state and can import by.

use eks_engine::{Error, Result};
use eks_plugin::schema::Schema;
use eks_plugin::{Value, ValueExt};

use super::import_id::ImportId;
use super::resource::Lifecycle;
use super::state;
use crate::provider::{AccountId, Region};
use crate::schema::{Argument, Output, arguments, terraform_schema};

arguments! {
    struct Identity {
        /// The resource's `id`, in the form that its page gives for an import.
        id: String,
        /// The AWS region of the resource. Defaults to the provider's region.
        region: Option<Region>,
        /// The id of the resource's AWS account. An import fails if the credentials are for another account.
        account_id: Option<AccountId>,
    }
}

pub fn identity_schema() -> Schema {
    terraform_schema("", &Identity::value_type())
}

/// Null until the state has all of it.
pub(super) fn of_state(state: &Value) -> Value {
    let mut identity = Value::Null;
    for (name, path) in [("id", "id"), ("region", "region"), ("account_id", "ownership.account_id")] {
        let Some(text) = state.at(path).as_str() else { return Value::Null };
        identity.set(name, text.to_owned().encode());
    }
    identity
}

impl Lifecycle {
    pub(super) async fn find_by_identity(&self, identity: &Value) -> Result<Value> {
        let Identity { id, region, account_id } = state::arguments_in(identity)?;
        let ours = self.connection.session()?.region(None).account().id.clone();
        if let Some(theirs) = account_id.filter(|theirs| **theirs != *ours) {
            let error = Error::new(format!(
                "the identity names account {theirs}, but the credentials are for {ours}"
            ));
            return Err(error.advise("Use that account's credentials, or correct account_id."));
        }
        let (id, suffix) = ImportId::parse(&id);
        self.find_in(&id, region.or(suffix).as_deref()).await
    }
}
