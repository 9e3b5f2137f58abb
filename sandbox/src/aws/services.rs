//! Routes each request either to the sandbox's own implementation of its service or to moto.

use std::sync::Arc;

use axum::body::Body;
use serde_json::json;

use super::{
    AwsError, AwsResult, Cloud, autoscaling, call::Call, capacity, client, ec2, eks, iam, images, route53,
    sqs, sts,
};
use crate::{net::Response, process::lock, text::Json};

impl Cloud {
    pub(super) fn respond(self: &Arc<Self>, call: &Call) -> Response {
        self.answer(call).unwrap_or_else(|error| error.to_response(call.protocol))
    }

    pub(super) fn answer(self: &Arc<Self>, call: &Call) -> AwsResult<Response> {
        let (aws, input, state) = (&self.moto(&call.scope), &call.input, || lock(&self.state));
        let output = match (call.service.as_str(), call.action.as_str()) {
            ("eks", _) => eks::answer(self, &mut state(), call)?,
            ("autoscaling", _) => autoscaling::answer(aws, &mut state(), call)?,
            ("sts", "GetCallerIdentity") => sts::get_caller_identity(&call.caller),
            ("sts", "AssumeRole") => self.assume_role(&call.caller, &call.scope, input)?,
            ("sts", "AssumeRoleWithWebIdentity") => self.assume_role_with_web_identity(input)?,
            ("sts", other) => return Err(AwsError::not_implemented("sts", other)),
            ("iam", _) => {
                // The lock is held until moto has answered, so that concurrent requests cannot exceed a quota together.
                let mut iam = lock(&self.iam);
                let screened = iam.screen(aws, call)?;
                let answer = screened.map_or_else(|| self.ask_moto(call), |output| Ok(call.reply(&output)));
                if call.is_mutating() {
                    lock(&self.principals).forget(input);
                }
                return answer;
            }
            ("ssm", "GetParameter" | "GetParameters") if images::is_public_parameter_request(input) => {
                state().images.get_parameters(&call.scope, input)?
            }
            ("ec2", "DescribeImages") => ec2::describe_images(aws, &state().images, call)?,
            ("ec2", "CreateLaunchTemplate") => ec2::create_launch_template(aws, call)?,
            ("ec2", "CreateLaunchTemplateVersion") => {
                return ec2::check_user_data(input).and_then(|()| self.ask_moto(call));
            }
            ("ec2", "DescribeLaunchTemplates") => ec2::describe_launch_templates(aws, call)?,
            ("ec2", "DeleteLaunchTemplate") => {
                return ec2::require_launch_template(aws, input).and_then(|()| self.ask_moto(call));
            }
            ("ec2", "TerminateInstances") => {
                for id in input["InstanceId"].texts() {
                    state().groups.iter_mut().for_each(|group| group.terminate(id));
                }
                return self.ask_moto(call);
            }
            ("ec2", _) if capacity::is_subject_of(call) => {
                let state = &mut *state();
                state.capacity.answer(&state.groups, call)?
            }
            ("logs", _) => {
                let answer = state().log_keys.answer(aws, call)?;
                return answer.map_or_else(|| self.ask_moto(call), |output| Ok(call.reply(&output)));
            }
            ("ec2", _) | ("elasticloadbalancing", "DeleteLoadBalancer") => {
                let answer = {
                    let state = &mut *state();
                    let (aws, delay) = (self.moto(&call.scope), state.conditions.gateway_delay);
                    state.networks.answer(&aws, &state.clusters, delay, call)?
                };
                match answer {
                    Some(output) => output,
                    None => return self.ask_moto(call),
                }
            }
            ("sqs", "CreateQueue" | "DeleteQueue") => {
                sqs::check_queue_name(&mut state(), call)?;
                sqs::check_queue_tags(aws, call)?;
                return self.ask_moto(call);
            }
            ("sqs", "SetQueueAttributes") => sqs::set_attributes(aws, call)?,
            ("sqs", "ReceiveMessage") => {
                return Ok(aws.unserialized().forward(&call.request)?.map(Body::from));
            }
            ("ecr", "GetAuthorizationToken") => self.log_in_to_ecr(call),
            _ => return self.ask_moto(call),
        };
        Ok(call.reply(&output))
    }

    fn ask_moto(&self, call: &Call) -> AwsResult<Response> {
        let mut request = call.request.clone();
        if call.service == "route53" {
            request = request.map(|body| route53::correct_request(&body).into());
        }
        let mut response = self.moto.forward(&request)?;
        // moto has crashed on the request. A client would retry a server error, so this returns a client error.
        if response.status().is_server_error() && response.body().starts_with(b"<!doctype html>") {
            return Err(AwsError::not_implemented(
                &call.service,
                &format!("{}, or not with this input", call.action),
            ));
        }
        if call.service == "iam" {
            response.headers_mut().remove("content-length");
            response = response.map(|reply| iam::encode_documents(&reply).into());
        }
        if call.service == "route53" {
            response.headers_mut().remove("content-length");
            response = response.map(|reply| route53::correct_reply(&reply).into());
        }
        // moto returns `null` where KMS returns no body, and a client cannot parse `null`.
        if call.service == "kms" && response.body() == "null" {
            return Ok(call.reply(&json!({})));
        }
        if call.action == "CreateAccessKey"
            && let Ok(output) = client::read(&response)
        {
            self.note_access_key(&call.scope, &output["CreateAccessKeyResult"]["AccessKey"])?;
        }
        Ok(response.map(Body::from))
    }
}
