use std::collections::BTreeMap;

use futures::future::{try_join, try_join_all};
use serde_json::Value;

use crate::conclude::unconcluded;
use crate::graph::Node;
use crate::ledger::spare_wanted;
use crate::{Claim, Comparison, Field, Graph, Ledger, Locate, Result, Run, notes};

/// The drift of a part that the state lists and the graph lacks.
pub const NO_LONGER_WANTED: &str = "no longer wanted";
const NOT_A_USER: &str = "no longer recorded as needed by this resource";

/// How the live objects differ from a graph.
#[derive(Debug, Default)]
pub struct Reading {
    /// The parts that exist. Empty when the resource is gone.
    pub ledger: Ledger,
    /// What differs, by part, apart from the fields in `mirrored`.
    pub drift: BTreeMap<String, String>,
    /// Each mirrored field under the path that its part [mirrors](crate::Placed::mirrors), with its live value if that
    /// is not the wanted one.
    pub mirrored: BTreeMap<(String, Field), Option<Value>>,
    pub warnings: Vec<String>,
}

/// Observes every part at once, and writes nothing.
pub async fn read(graph: &Graph, ledger: &Ledger, locate: Locate<'_>, run: &Run) -> Result<Reading> {
    let mut leftovers = ledger.leftovers(graph, locate)?;
    try_join(graph.look(run), try_join_all(leftovers.iter().map(|left| left.object.look(run)))).await?;
    spare_wanted(&mut leftovers, graph);

    let mut reading = Reading { ledger: ledger.clone(), ..Reading::default() };
    if let Some(node) = unconcluded(graph, ledger, run).await? {
        reading.drift.insert(node.name.clone(), "is still tagged as being created".to_owned());
    }
    notes::recover(graph, &mut leftovers, &mut reading.ledger, locate, run).await?;
    let mut survives = false;
    for left in &leftovers {
        match left.object.0.claim() {
            Some(claim) if ledger.owner.as_ref().is_none_or(|owner| claim.is_of(owner)) => {
                survives |= claim != Claim::Cleanup;
                reading.drift.insert(left.name.clone(), NO_LONGER_WANTED.to_owned());
            }
            _ => reading.ledger.forget(&left.object),
        }
    }
    for node in &graph.nodes {
        survives |= reading.assess(node);
    }
    if notes::are_outdated(graph, &reading.ledger) {
        reading.drift.insert("note".to_owned(), "left by an update that did not finish".to_owned());
    }
    if ledger.is_unfinished {
        reading.drift.insert("create".to_owned(), "did not finish".to_owned());
    }
    if !survives {
        reading.ledger.parts.clear();
    }
    Ok(reading)
}

impl Reading {
    /// Records how `node` differs, and returns whether its object keeps the resource in the state.
    fn assess(&mut self, node: &Node) -> bool {
        let mut note = |what: &str| self.drift.insert(node.name.clone(), what.to_owned());
        let Some(claim) = node.object.0.claim() else {
            note("missing");
            self.ledger.forget(&node.object);
            return false;
        };
        match (&self.ledger.owner, &claim) {
            (_, Claim::Cleanup) => {}
            (None, _) => drop(note("imported; the next apply claims it")),
            (Some(_), Claim::Abandoned) => {
                note(NOT_A_USER);
                return self.ledger.lists(node);
            }
            (Some(owner), _) if node.object.0.is_leaving(owner) => drop(note(NOT_A_USER)),
            (Some(owner), _) if claim.is_of(owner) => {}
            (Some(_), Claim::Shared(_)) => {
                note(NOT_A_USER);
                return node.keeps_resource;
            }
            // Keep the part in the state, so that a user who only lost the tag can put it back.
            (Some(_), Claim::Owned(_)) => {
                note("does not carry this resource's owner tag");
                return self.ledger.lists(node);
            }
        }
        let comparison = node.part.compare();
        match comparison.is_departing {
            true => self.ledger.record_departing(node),
            false => self.ledger.record(node),
        }
        self.note_differences(node, comparison);
        claim != Claim::Cleanup || node.keeps_resource
    }

    fn note_differences(&mut self, node: &Node, mut comparison: Comparison) {
        let title = node.object.0.title();
        self.warnings.extend(comparison.warnings.iter().map(|warning| format!("{title}: {warning}")));
        if let Some(path) = &node.mirrors {
            self.mirrored
                .extend(comparison.mirrored.drain(..).map(|(field, live)| ((path.clone(), field), live)));
        }
        if let Some(summary) = comparison.summary() {
            let noted = self.drift.entry(node.name.clone());
            noted.and_modify(|note| *note = format!("{note}; {summary}")).or_insert(summary);
        }
    }
}
