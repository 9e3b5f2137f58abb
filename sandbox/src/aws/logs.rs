//! The keys of log groups, which moto cannot change.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Aws, AwsError, AwsResult, call::Call};
use crate::text::{Json, one_or_many};

/// By the log group's ARN. The key of a group that has lost it is null.
#[derive(Default)]
pub struct LogKeys(HashMap<String, Value>);

impl LogKeys {
    /// `None` for a request that moto answers.
    pub fn answer(&mut self, aws: &Aws, call: &Call) -> AwsResult<Option<Value>> {
        let arn =
            |group: &Value| call.scope.arn("logs", &format!("log-group:{}", group["logGroupName"].text()));
        let key = &call.input["kmsKeyId"];
        key.as_str().map_or(Ok(()), |key| check_key(aws, key))?;
        match call.action.as_str() {
            "AssociateKmsKey" | "DisassociateKmsKey" => {
                self.0.insert(arn(&call.input), key.clone());
                Ok(Some(json!({})))
            }
            "DeleteLogGroup" => Ok(self.0.remove(&arn(&call.input)).and(None)),
            "DescribeLogGroups" if !self.0.is_empty() => {
                let mut listed = aws.try_json("logs", &call.action, call.input.clone())?;
                for group in listed["logGroups"].as_array_mut().into_iter().flatten() {
                    group["kmsKeyId"] = self.0.get(&arn(group)).unwrap_or(&group["kmsKeyId"]).clone();
                }
                Ok(Some(listed))
            }
            _ => Ok(None),
        }
    }
}

/// The key's policy must name the region's service principal.
fn check_key(aws: &Aws, key: &str) -> AwsResult<()> {
    let found = aws
        .try_json("kms", "GetKeyPolicy", json!({"KeyId": key, "PolicyName": "default"}))
        .unwrap_or_default();
    let policy: Value = serde_json::from_str(found["Policy"].text()).unwrap_or_default();
    let service = format!("logs.{}.amazonaws.com", aws.scope.region);
    let mut services =
        one_or_many(&policy["Statement"]).iter().flat_map(|it| one_or_many(&it["Principal"]["Service"]));
    if services.any(|each| *each == service) {
        return Ok(());
    }
    let message = "The specified KMS key does not exist or is not allowed to be used with the log group.";
    Err(AwsError::new(400, "AccessDeniedException", message))
}
