//! Schemas, paths and diagnostics as protobuf messages.

use std::collections::HashMap;

use tf_provider::AttributePathStep;
use tf_provider::schema::{Attribute, AttributeConstraint, AttributeType, Block, NestedBlock, Schema};

use crate::proto::diagnostic::Severity;
use crate::proto::path::step::Selector;
use crate::proto::{self, Nesting, TextKind};
use crate::shape::is_dynamic;
use crate::{AttributePath, Diagnostic, Diagnostics, is_write_only, key_table};

pub fn schema(schema: &Schema) -> proto::Schema {
    proto::Schema { version: schema.version, block: Some(block(&schema.block)) }
}

pub fn identity_schema(schema: &Schema) -> proto::IdentitySchema {
    let attributes =
        attributes(&schema.block.attributes).into_iter().map(|each| proto::identity_schema::Attribute {
            name: each.name,
            r#type: each.r#type,
            required_for_import: each.required,
            optional_for_import: !each.required,
            description: each.description,
        });
    proto::IdentitySchema { attributes: attributes.collect() }
}

fn block(block: &Block) -> proto::Block {
    proto::Block {
        attributes: attributes(&block.attributes),
        blocks: block.blocks.iter().map(|(name, nested)| nested_block(name, nested)).collect(),
        description: block.description.content.clone(),
        description_kind: TextKind::Markdown.into(),
    }
}

fn nested_block(name: &str, nested: &NestedBlock) -> proto::NestedBlock {
    let (nesting, inner, max_items) = match nested {
        NestedBlock::Single(inner) => (Nesting::Single, inner, 0),
        NestedBlock::Group(inner) => (Nesting::Group, inner, 0),
        NestedBlock::Optional(inner) => (Nesting::List, inner, 1),
        NestedBlock::List(inner) => (Nesting::List, inner, 0),
        NestedBlock::Set(inner) => (Nesting::Set, inner, 0),
        NestedBlock::Map(inner) => (Nesting::Map, inner, 0),
    };
    proto::NestedBlock {
        name: name.to_owned(),
        block: Some(block(inner)),
        nesting: nesting.into(),
        max_items,
    }
}

fn attributes(attributes: &HashMap<String, Attribute>) -> Vec<proto::Attribute> {
    attributes.iter().map(|(name, each)| attribute(name, each)).collect()
}

fn attribute(name: &str, attribute: &Attribute) -> proto::Attribute {
    use AttributeConstraint::{Computed, Optional, OptionalComputed, Required};
    let (kind, description) = match is_dynamic(attribute) {
        true => (&AttributeType::Any, key_table::describe(name, attribute)),
        false => (&attribute.attr_type, attribute.description.content.clone()),
    };
    let nested = match kind {
        AttributeType::AttributeSingle(fields) => Some((Nesting::Single, fields)),
        AttributeType::AttributeList(fields) => Some((Nesting::List, fields)),
        AttributeType::AttributeSet(fields) => Some((Nesting::Set, fields)),
        AttributeType::AttributeMap(fields) => Some((Nesting::Map, fields)),
        _ => None,
    };
    proto::Attribute {
        name: name.to_owned(),
        // Terraform takes a type or nested attributes, never both.
        r#type: if nested.is_none() { kind.to_string().into_bytes() } else { Vec::new() },
        nested: nested.map(|(nesting, fields)| proto::NestedAttributes {
            attributes: attributes(fields),
            nesting: nesting.into(),
        }),
        description,
        description_kind: TextKind::Markdown.into(),
        required: attribute.constraint == Required,
        optional: matches!(attribute.constraint, Optional | OptionalComputed),
        computed: matches!(attribute.constraint, Computed | OptionalComputed),
        sensitive: attribute.sensitive,
        write_only: is_write_only(name),
    }
}

pub fn path(path: AttributePath) -> proto::Path {
    let selectors = path.steps.into_iter().map(|step| match step {
        AttributePathStep::Attribute(name) => Selector::Attribute(name.into_owned()),
        AttributePathStep::Key(key) => Selector::Key(key.into_owned()),
        AttributePathStep::Index(index) => Selector::Index(index),
    });
    proto::Path { steps: selectors.map(|selector| proto::path::Step { selector: Some(selector) }).collect() }
}

pub fn diagnostics(Diagnostics { errors, warnings }: Diagnostics) -> Vec<proto::Diagnostic> {
    let errors = errors.into_iter().map(|error| diagnostic(Severity::Error, error));
    errors.chain(warnings.into_iter().map(|warning| diagnostic(Severity::Warning, warning))).collect()
}

fn diagnostic(
    severity: Severity,
    Diagnostic { summary, detail, attribute }: Diagnostic,
) -> proto::Diagnostic {
    proto::Diagnostic {
        severity: severity.into(),
        summary: summary.into_owned(),
        detail: detail.into_owned(),
        attribute: (!attribute.steps.is_empty()).then(|| path(attribute)),
    }
}
