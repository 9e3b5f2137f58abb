//! A function's signature and its calls. Its arguments are decoded as the attributes of one object.

use std::collections::HashMap;

use rmpv::Value as Packed;
use tf_provider::schema::{AttributeConstraint, AttributeType};

use crate::proto::call_reply::Failure;
use crate::proto::function::{Parameter, Return};
use crate::proto::path::step::Selector;
use crate::proto::{self, DynamicValue, TextKind};
use crate::shape::is_dynamic;
use crate::typed::{Typed, Types, guarded};
use crate::{Function, RESULT, Value, ValueExt, codec};

impl Types<dyn Function> {
    pub fn signatures(&self) -> HashMap<String, proto::Function> {
        self.0.iter().map(|(name, function)| ((*name).to_owned(), function.signature())).collect()
    }
}

impl Typed<dyn Function> {
    fn signature(&self) -> proto::Function {
        let block = &self.schema().block;
        let parameter = |name: &str| {
            let attribute = &block.attributes[name];
            let kind = if is_dynamic(attribute) { &AttributeType::Any } else { &attribute.attr_type };
            Parameter {
                name: name.to_owned(),
                r#type: kind.to_string().into_bytes(),
                allows_null: attribute.constraint != AttributeConstraint::Required,
                description: attribute.description.content.clone(),
                description_kind: TextKind::Markdown.into(),
            }
        };
        let result = &block.attributes[RESULT];
        proto::Function {
            parameters: self.handler.parameters().into_iter().map(parameter).collect(),
            result: Some(Return { r#type: result.attr_type.to_string().into_bytes() }),
            summary: block.description.content.clone(),
            description: result.description.content.clone(),
            description_kind: TextKind::Markdown.into(),
        }
    }

    pub async fn call(&self, arguments: Vec<DynamicValue>) -> proto::CallReply {
        let parameters = self.handler.parameters();
        let (result, diagnostics) = guarded(async |diagnostics| {
            let named = parameters.iter().zip(&arguments);
            let named = named.map(|(name, argument)| Ok(((*name).into(), codec::read(&argument.msgpack)?)));
            let object = Packed::Map(named.collect::<Result<_, _>>()?);
            let arguments = self.shape().decode(&codec::write(&object))?;
            let mut answer = Value::Null;
            answer.set(RESULT, self.handler.call(&arguments, diagnostics));
            Ok(codec::write(&codec::read(&self.shape().encode(&answer, &[]))?[RESULT]))
        })
        .await;
        let failure = diagnostics.into_iter().next().map(|error| {
            let first_step = error.attribute.and_then(|path| path.steps.into_iter().next()?.selector);
            let is_blamed = |name: &str| first_step == Some(Selector::Attribute(name.to_owned()));
            let argument = (0..).zip(parameters).find(|(_, name)| is_blamed(name)).map(|(index, _)| index);
            // Terraform adds the full stop.
            Failure { text: error.detail.trim_end_matches('.').to_owned(), argument }
        });
        let result = result.filter(|_| failure.is_none()).map(|msgpack| DynamicValue { msgpack });
        proto::CallReply { result, failure }
    }
}
