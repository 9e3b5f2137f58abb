//! Updates: requests that EKS accepts at once and carries out later.

use serde_json::{Value, json};

use super::record::{Record, in_use, not_found, page, seconds_now};
use crate::{
    aws::AwsResult,
    text::{Json, uuid},
};

#[derive(Clone, PartialEq, Eq)]
pub enum Subject {
    Cluster,
    Nodegroup(String),
    Addon(String),
    Capability(String),
}

pub struct Update {
    pub record: Record,
    subject: Subject,
    /// The fields that are written to the subject's description when the update succeeds.
    pub changes: Value,
}

impl Update {
    pub fn succeed(&mut self, subject: &mut Record) {
        subject.body = subject.body.overlaid(&self.changes);
        if self.subject != Subject::Cluster {
            subject.body["modifiedAt"] = seconds_now();
        }
        subject.settle();
        self.record.enter("Successful");
    }

    pub fn fail(&mut self, subject: &mut Record, code: &str, message: &str) {
        subject.settle();
        self.record.body["errors"] = json!([{"errorCode": code, "errorMessage": message, "resourceIds": []}]);
        self.record.enter("Failed");
    }
}

#[derive(Default)]
pub struct Updates(Vec<Update>);

impl Updates {
    pub fn in_progress(&mut self, subject: &Subject) -> Option<&mut Update> {
        self.0.iter_mut().find(|update| update.subject == *subject && update.record.status() == "InProgress")
    }

    pub fn require_idle(&mut self, subject: &Subject) -> AwsResult<()> {
        self.in_progress(subject).map_or(Ok(()), |update| {
            Err(in_use(format!(
                "The resource currently has update {} in progress",
                update.record.body["id"].text()
            )))
        })
    }

    /// Starts an update, and returns the reply to the request.
    pub fn start(&mut self, subject: Subject, kind: &str, changes: Value) -> AwsResult {
        self.require_idle(&subject)?;
        let body = json!({"id": uuid(), "status": "InProgress", "type": kind, "params": [], "errors": []});
        let record = Record::new(body, &Value::Null)?;
        let output = json!({"update": record.body});
        self.0.push(Update { record, subject, changes });
        Ok(output)
    }

    pub fn forget(&mut self, subject: &Subject) {
        self.0.retain(|update| update.subject != *subject);
    }
}

pub fn answer(updates: &Updates, action: &str, input: &Value) -> AwsResult {
    let subject = match ["nodegroupName", "addonName", "capabilityName"].map(|field| input[field].as_str()) {
        [Some(name), ..] => Subject::Nodegroup(name.into()),
        [_, Some(name), _] => Subject::Addon(name.into()),
        [.., Some(name)] => Subject::Capability(name.into()),
        _ => Subject::Cluster,
    };
    let mut updates =
        updates.0.iter().filter(|update| update.subject == subject).map(|update| &update.record.body);
    if action == "ListUpdates" {
        return page(input, "updateIds", updates.map(|update| update["id"].clone()));
    }
    let id = input["updateId"].text();
    let update = updates.find(|update| update["id"] == id);
    Ok(json!({"update": update.ok_or_else(|| not_found(format!("No update found for ID: {id}")))?}))
}
