//! The behaviour of SQS that moto lacks.

use std::time::Instant;

use serde_json::{Value, json};

use super::{Aws, AwsError, AwsResult, State, call::Call};
use crate::text::Json;

/// Refuses to create a queue whose name was deleted too recently, and notes each deletion.
pub fn check_queue_name(state: &mut State, call: &Call) -> AwsResult<()> {
    let deleted = call.input["QueueUrl"].as_str().and_then(|url| url.rsplit('/').next());
    let arn = call.scope.arn("sqs", deleted.unwrap_or(call.input["QueueName"].text()));
    if deleted.is_some() {
        state.deleted_queues.insert(arn, Instant::now());
    } else if state
        .deleted_queues
        .get(&arn)
        .is_some_and(|when| when.elapsed() < state.conditions.queue_name_cooldown)
    {
        let message = "You must wait 60 seconds after deleting a queue before you can create another with \
            the same name.";
        return Err(AwsError::new(400, "QueueDeletedRecently", message));
    }
    Ok(())
}

/// moto would replace the tags of a queue that exists.
pub fn check_queue_tags(aws: &Aws, call: &Call) -> AwsResult<()> {
    let Some(tags) = call.input.get("tags") else { return Ok(()) };
    let Ok(queue) = aws.try_json("sqs", "GetQueueUrl", call.input.picked(&["QueueName"])) else {
        return Ok(());
    };
    if aws.try_json("sqs", "ListQueueTags", queue)?["Tags"] == *tags {
        return Ok(());
    }
    let message = "A queue already exists with the same name and a different value for tags";
    Err(AwsError::new(400, "QueueNameExists", message))
}

/// SQS changes only the attributes that a request names, whereas moto would drop the policy.
pub fn set_attributes(aws: &Aws, call: &Call) -> AwsResult<Value> {
    let mut input = call.input.clone();
    let asked = json!({"QueueUrl": input["QueueUrl"], "AttributeNames": ["All"]});
    let policy = aws.try_json("sqs", "GetQueueAttributes", asked)?["Attributes"]["Policy"].take();
    if let Some(attributes) = input["Attributes"].as_object_mut().filter(|_| policy.is_string()) {
        attributes.entry("Policy").or_insert(policy);
    }
    aws.try_json("sqs", "SetQueueAttributes", input).map(|_| json!({}))
}
