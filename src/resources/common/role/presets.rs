//! The arguments of presets, made from the table of presets.

use std::collections::BTreeSet;

use eks_engine::{Error, Result};
use eks_plugin::{Value, ValueExt};
use eks_policy::presets::{self, Arguments, PRESETS, Preset};
use eks_policy::{Account, Invalid, Statement};

use crate::schema::{Argument, Attribute, Problems, Storable, Type, nearest};

pub struct Presets(Vec<(&'static Preset, Arguments)>);

impl Presets {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `attribute` is the path of these presets, for an error.
    pub fn statements(&self, account: &Account, attribute: &str) -> Result<Vec<Statement>> {
        let statements = self.0.iter().map(|(preset, arguments)| {
            let refuse =
                |why: Invalid| Error::new(why.to_string()).at(format!("{attribute}.{}", preset.name));
            preset.statements(account, arguments).map_err(refuse)
        });
        Ok(statements.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The ARNs of the policies that AWS manages for these presets.
    pub fn managed_policies(&self, account: &Account) -> Vec<String> {
        let names = self.0.iter().flat_map(|(preset, _)| preset.managed_policies);
        names.map(|name| account.partition.managed_policy(name)).collect()
    }
}

impl Storable for Presets {
    type Plain = Value;
}

/// The arguments of any one preset. Its type has the arguments of all presets, so whoever knows the preset validates it.
pub struct PresetArguments(pub Arguments);

impl Storable for PresetArguments {
    type Plain = Value;
}

impl Argument for PresetArguments {
    fn value_type() -> Type {
        let mut attributes: Vec<Attribute> = Vec::new();
        for (preset, argument) in
            PRESETS.iter().flat_map(|preset| preset.arguments.iter().map(move |each| (preset, each)))
        {
            let description = format!("For `{}`: {}", preset.name, argument.description);
            match attributes.iter_mut().find(|attribute| attribute.name == argument.name) {
                Some(attribute) => attribute.description = format!("{} {description}", attribute.description),
                None => attributes.push(Attribute::new(argument.name, &description, type_of(argument))),
            }
        }
        Type::Object(attributes)
    }

    fn decode(value: &Value, problems: &mut Problems) -> Option<Self> {
        let given = problems.known(value, Some).filter(|given| given.is_known())?;
        Some(Self(given.entries().fold(Arguments::default(), |arguments, (name, value)| match value {
            Value::Bool(flag) => arguments.with_bool(name, *flag),
            Value::List(items) => arguments.with_strings(name, items.iter().filter_map(Value::as_str)),
            _ => arguments,
        })))
    }
}

impl Argument for Presets {
    fn value_type() -> Type {
        Type::Map(PresetArguments::value_type().into())
    }

    fn omitted() -> Option<Value> {
        Some(Value::Map(Default::default()))
    }

    fn decode(value: &Value, problems: &mut Problems) -> Option<Self> {
        problems.known(value, Some)?;
        let given = value.entries().filter(|(_, arguments)| !arguments.is_null());
        let chosen: Vec<_> =
            given.map(|(name, arguments)| decode_preset(name, arguments, problems)).collect();
        chosen.into_iter().collect::<Option<_>>().map(Self)
    }
}

fn type_of(argument: &presets::Argument) -> Type {
    match argument.kind {
        presets::ArgumentType::Bool => Type::Bool,
        presets::ArgumentType::Strings => BTreeSet::<String>::value_type(),
    }
}

pub fn find_preset(name: &str) -> Result<&'static Preset, String> {
    let guess = || nearest(name, PRESETS.iter().map(|preset| preset.name)).unwrap_or_default();
    presets::find(name).map_err(|why| format!("{why}. Did you mean {:?}?", guess()))
}

fn decode_preset(name: &str, given: &Value, problems: &mut Problems) -> Option<(&'static Preset, Arguments)> {
    let preset = find_preset(name).map_or_else(|why| problems.invalid(why), Some)?;
    let PresetArguments(arguments) = PresetArguments::decode(given, problems)?;
    match preset.validate(&arguments) {
        Ok(()) => Some((preset, arguments)),
        Err(why) => problems.invalid(format!(
            "{name}{}: {why}",
            why.argument().map(|it| format!(".{it}")).unwrap_or_default()
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn presets_that_share_an_argument_agree_on_its_type() {
        let all: Vec<_> = PRESETS.iter().flat_map(|preset| preset.arguments).collect();
        for argument in &all {
            assert!(
                all.iter().all(|other| other.name != argument.name || other.kind == argument.kind),
                "{}",
                argument.name
            );
        }
    }
}
