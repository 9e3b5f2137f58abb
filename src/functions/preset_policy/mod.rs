//! The function `preset_policy`: a preset's permissions, for a role that is managed elsewhere.

use eks_engine::{Error, Result};
use eks_policy::presets::Preset;
use eks_policy::{Account, Document, Invalid};

use crate::lifecycle::FunctionType;
use crate::provider::{AccountId, Region};
use crate::resources::common::role::{PresetArguments, find_preset};
use crate::schema::{arguments, outputs};

arguments! {
    pub struct PresetPolicy {
        /// The preset's name, such as `"cert_manager"`.
        preset: String,
        /// The preset's arguments, as in the `presets` of an `eks_irsa_role`. Write `{}` for none.
        arguments: PresetArguments,
        /// The id of the AWS account that the role is in.
        account_id: AccountId,
        /// The cluster's AWS region, which also decides the partition.
        region: Region,
    }
}

outputs! {
    pub struct Permissions {
        /// The policy document.
        json: Option<String>,
        /// The policies that AWS manages for the preset.
        policy_arns: Vec<String>,
    }
}

impl FunctionType for PresetPolicy {
    const NAME: &str = "preset_policy";
    const DESCRIPTION: &str = "Gives the IAM permissions of a preset.";
    const RETURNS: &str = "An object. Its `json` is the policy document, or null if the preset needs none. Its `policy_arns` \
                           lists the policies that AWS manages and that the role needs too.";

    type Result = Permissions;

    fn call(self) -> Result<Permissions> {
        let preset: &Preset = find_preset(&self.preset).map_err(|why| Error::new(why).at("preset"))?;
        let (account, arguments) = (Account::new(&*self.account_id, &*self.region), &self.arguments.0);
        let refuse = |why: Invalid| {
            let key = why.argument().map(|key| format!(".{key}")).unwrap_or_default();
            Error::new(why.to_string()).at(format!("arguments{key}"))
        };
        preset.validate(arguments).map_err(refuse)?;
        let statements = preset.statements(&account, arguments).map_err(refuse)?;
        Ok(Permissions {
            json: (!statements.is_empty()).then(|| Document::new(statements).to_json()),
            policy_arns: preset
                .managed_policies
                .iter()
                .map(|name| account.partition.managed_policy(name))
                .collect(),
        })
    }
}
