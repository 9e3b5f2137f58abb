//! Terraform's MessagePack values, read and written by their schema.

use std::collections::BTreeMap;

use rmpv::Value as Packed;
use serde_json::value::RawValue;

use crate::dynamic::Written;
use crate::packed::{NOT_WHOLE, UNEXPECTED_TYPE, invalid, unknown, whole};
use crate::shape::Shape;
use crate::{AttributePath, Diagnostic, Value, ValueExt, diagnostic};

/// Deeper than any schema or Kubernetes object; rmpv counts each level of nesting twice.
const MAX_DEPTH: usize = 160;

impl Shape {
    pub fn decode(&self, bytes: &[u8]) -> Result<Value, Diagnostic> {
        self.unpack(read(bytes)?, AttributePath::root())
    }

    /// Reads the attributes in a state file. Also returns the dynamic attributes as they were stored, which
    /// [`encode`](Self::encode) needs in order to keep their types.
    pub fn decode_state(&self, json: &[u8]) -> Result<(Value, Packed), Diagnostic> {
        let (mut state, mut model) = (from_json(json)?, Vec::new());
        let attributes: BTreeMap<String, &RawValue> = serde_json::from_slice(json).unwrap_or_default();
        for (name, stored) in attributes {
            let Some(Self::Dynamic(shape)) = self.field(&name) else { continue };
            if let Some(written) = Written::from_state(stored) {
                state.set(&name, written.convert(shape, &AttributePath::new(name.clone()))?);
                model.push((name.into(), written.into_wire()));
            }
        }
        Ok((state, Packed::Map(model)))
    }

    fn unpack(&self, packed: Packed, path: AttributePath) -> Result<Value, Diagnostic> {
        let mismatch = || invalid(&path, UNEXPECTED_TYPE);
        Ok(match (self, packed) {
            (_, Packed::Nil) => Value::Null,
            // Every extension is an unknown value, with or without refinements.
            (_, Packed::Ext(..)) => Value::Unknown,
            (Self::Dynamic(shape), pair) => {
                Written::from_wire(&pair).ok_or_else(mismatch)?.convert(shape, &path)?
            }
            (Self::Bool, Packed::Boolean(flag)) => Value::Bool(flag),
            (Self::String, Packed::String(text)) => Value::String(text.into_str().ok_or_else(mismatch)?),
            (Self::Number, number) => Value::Number(whole(&number).ok_or_else(|| invalid(&path, NOT_WHOLE))?),
            (Self::List(item), Packed::Array(items)) => {
                let items =
                    (0..).zip(items).map(|(index, each)| item.unpack(each, path.clone().index(index)));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            (Self::Map(_) | Self::Object(_), Packed::Map(entries)) => {
                let entries = entries.into_iter().map(|(key, value)| {
                    let key = key.as_str().ok_or_else(mismatch)?.to_owned();
                    let value = match self {
                        Self::Map(item) => item.unpack(value, path.clone().key(key.clone()))?,
                        _ => self
                            .field(&key)
                            .ok_or_else(mismatch)?
                            .unpack(value, path.clone().attribute(key.clone()))?,
                    };
                    Ok((key, value))
                });
                Value::Map(entries.collect::<Result<_, _>>()?)
            }
            _ => return Err(mismatch()),
        })
    }

    fn field(&self, name: &str) -> Option<&Shape> {
        match self {
            Self::Object(fields) => fields.get(name),
            _ => None,
        }
    }

    /// An object gets exactly the schema's attributes: missing ones are null, and others are dropped.
    /// A dynamic attribute takes its form from `models`, which are values that Terraform has sent.
    pub fn encode(&self, value: &Value, models: &[Packed]) -> Vec<u8> {
        write(&self.pack(value, &Vec::from_iter(models)))
    }

    fn pack(&self, value: &Value, models: &[&Packed]) -> Packed {
        match (self, value) {
            (Self::Dynamic(shape), _) => {
                let models = Vec::from_iter(models.iter().copied().filter_map(Written::from_wire));
                Written::like(&models, shape, value).into_wire()
            }
            (_, Value::Unknown) => unknown(),
            (Self::Bool, Value::Bool(flag)) => (*flag).into(),
            (Self::Number, Value::Number(number)) => (*number).into(),
            (Self::String, Value::String(text)) => text.as_str().into(),
            (Self::List(item), Value::List(items)) => items.iter().map(|each| item.pack(each, &[])).collect(),
            (Self::Map(item), Value::Map(entries)) => Packed::Map(
                entries.iter().map(|(key, each)| (key.as_str().into(), item.pack(each, &[]))).collect(),
            ),
            (Self::Object(fields), Value::Map(_)) => {
                let entries = fields.iter().map(|(name, field)| {
                    let models = Vec::from_iter(models.iter().map(|model| &model[name.as_str()]));
                    (name.as_str().into(), field.pack(value.at(name), &models))
                });
                Packed::Map(entries.collect())
            }
            _ => Packed::Nil,
        }
    }
}

pub fn write(packed: &Packed) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, packed).expect("a vector takes every write");
    bytes
}

pub fn read(mut bytes: &[u8]) -> Result<Packed, Diagnostic> {
    if bytes.is_empty() {
        return Ok(Packed::Nil);
    }
    rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_DEPTH).map_err(|error| {
        diagnostic("Terraform sent a value that cannot be read", error.to_string(), AttributePath::root())
    })
}

/// Reads the attributes in a state file, without a schema.
pub fn from_json(json: &[u8]) -> Result<Value, Diagnostic> {
    serde_json::from_slice(json)
        .map(Value::from_json)
        .map_err(|error| diagnostic("The state cannot be read", error.to_string(), AttributePath::root()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shape() -> Shape {
        let sizes = Shape::Map(Shape::Number.into());
        let disk = Shape::Object([("sizes".into(), sizes), ("fast".into(), Shape::Bool)].into());
        let tags = Shape::Dynamic(Shape::Map(Shape::String.into()).into());
        let fields = [("name", Shape::String), ("disks", Shape::List(disk.into())), ("tags", tags)];
        Shape::Object(fields.map(|(name, shape)| (name.into(), shape)).into())
    }

    fn sample() -> Value {
        let mut value = Value::from_json(json!({"disks": [{"sizes": {"a.b": -3}, "fast": true}, null]}));
        value.set("name", Value::Unknown);
        value.set("tags", Value::from_json(json!({"team": "shop"})));
        value
    }

    #[test]
    fn values_survive_the_round_trip() {
        assert_eq!(shape().decode(&shape().encode(&sample(), &[])), Ok(sample()));
    }

    #[test]
    fn objects_get_exactly_the_attributes_of_the_schema() {
        let encoded = shape().encode(&Value::from_json(json!({"name": "a", "retired": 1})), &[]);
        assert_eq!(
            shape().decode(&encoded),
            Ok(Value::from_json(json!({"name": "a", "disks": null, "tags": null})))
        );
    }

    #[test]
    fn a_fraction_is_refused_with_its_path() {
        let object = |key: &str, value| Packed::Map(vec![(key.into(), value)]);
        let sized =
            |size: f64| object("disks", Packed::Array(vec![object("sizes", object("root", size.into()))]));
        let error = shape().unpack(sized(1.5), AttributePath::root()).unwrap_err();
        assert_eq!(error.summary, r#"Invalid disks[0].sizes["root"]"#);
        assert!(shape().unpack(sized(2.0), AttributePath::root()).is_ok());
    }

    #[test]
    fn deep_nesting_and_lengths_beyond_the_bytes_are_refused() {
        let (array_of_one, map_of_one) = (vec![0x91], vec![0x81, 0xa1, b'a']);
        let deep = [array_of_one, map_of_one].map(|level| [level.repeat(100_000), vec![0xc0]].concat());
        // Binary, extension, string, array and map, each of 2³² − 1 items.
        let endless = [0xc6, 0xc9, 0xdb, 0xdd, 0xdf].map(|marker| vec![marker, 0xff, 0xff, 0xff, 0xff, 0]);
        for bytes in deep.iter().chain(&endless) {
            assert_eq!(
                shape().decode(bytes).unwrap_err().summary,
                "Terraform sent a value that cannot be read"
            );
        }
    }

    #[test]
    fn damaged_bytes_are_refused_or_read_as_a_value_of_the_schema() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..5000 {
            let mut bytes = shape().encode(&sample(), &[]);
            for _ in 0..random.usize(1..4) {
                let index = random.usize(..bytes.len());
                bytes[index] = random.u8(..);
            }
            if let Ok(value) = shape().decode(&bytes) {
                assert!(shape().decode(&shape().encode(&value, &[])).is_ok(), "{bytes:?}");
            }
        }
    }
}
