//! What a graph says about its parts before any of them is observed. A plan compares two outlines.

use std::collections::BTreeMap;

use crate::Graph;

/// By the part's name.
pub type Outline = BTreeMap<String, Outlined>;

pub struct Outlined {
    pub reference: String,
    pub stage: u32,
    pub title: String,
    /// Whether its object is deleted once the graph no longer wants it.
    pub is_owned: bool,
    /// See [`Part::inputs`](crate::Part::inputs).
    pub inputs: Option<String>,
}

impl Graph {
    pub fn outline(&self) -> Outline {
        let outlined = self.nodes.iter().filter(|node| !node.is_placeholder).map(|node| {
            let object = &node.object.0;
            let part = Outlined {
                reference: object.reference(),
                stage: node.stage,
                title: object.title(),
                is_owned: object.is_owned(),
                inputs: node.part.inputs(),
            };
            (node.name.clone(), part)
        });
        outlined.collect()
    }

    pub fn hands_over(&self, name: &str) -> bool {
        self.handed_over.iter().any(|each| each == name)
    }
}
