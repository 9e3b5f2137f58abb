//! Callers other than the administrator: the provider under its documented policy, roles, and pods.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    Aws, AwsError, Sandbox,
    aws::{Policy, identity::ACCESS_KEY},
    text::Json,
};

impl Sandbox {
    /// The variables with a new access key of the user `sandbox`, which can do only what `policy` allows.
    /// Clusters know the key's holder as their creator.
    #[track_caller]
    pub fn credentials_under(&self, policy: &Value) -> [(&'static str, String); 2] {
        let policy = Policy::parse(&policy.to_string()).expect("the policy is malformed");
        let (access_key, secret_key) = self.cloud.issue_limited_key(self.region(), policy);
        [("AWS_ACCESS_KEY_ID", access_key), ("AWS_SECRET_ACCESS_KEY", secret_key)]
    }

    /// A client with the role that a pod of this service account would get, by Pod Identity or by IRSA.
    /// It is an `Err` if the pod would get no credentials.
    pub fn as_service_account(&self, cluster: &str, namespace: &str, name: &str) -> Result<Aws, AwsError> {
        self.cloud.as_service_account((&self.aws().scope, cluster), namespace, name)
    }

    /// Checks whether IAM would allow a client's request, without carrying it out. `action` is an IAM action such as
    /// `ec2:TerminateInstances`, and `input` has the request's parameters: `{"InstanceId": ["i-…"]}`.
    pub fn authorize(&self, client: &Aws, action: &str, input: &Value) -> Result<(), AwsError> {
        let caller =
            self.cloud.identify(client.access_key.as_deref().unwrap_or(ACCESS_KEY), &client.scope.region);
        self.cloud.authorize(&caller, &client.scope, action.split_once(':').unwrap_or((action, "")), input)
    }

    /// For a mock of a private ECR registry: decides whether a login's password may `GET` a path under `/v2`.
    pub fn ecr_authorizer(&self) -> impl Fn(&str, &str) -> Result<(), AwsError> + Clone + Send + use<> {
        let cloud = Arc::downgrade(&self.cloud);
        move |password, path| match cloud.upgrade() {
            Some(cloud) => cloud.authorize_pull(password, path),
            None => Err(anyhow::anyhow!("the sandbox has stopped").into()),
        }
    }
}

impl Aws {
    /// Creates a role that trusts these AWS principals and has `policy` as managed policies, and returns its ARN.
    #[track_caller]
    pub fn add_role(&self, name: &str, trusted: &[&str], policy: &Value) -> String {
        let actions = ["sts:AssumeRole", "sts:TagSession"];
        let trust = json!({
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Action": actions, "Principal": {"AWS": trusted}}],
        });
        let (role, trust) = (("RoleName", name), trust.to_string());
        let created = self.query("iam", "CreateRole", &[role, ("AssumeRolePolicyDocument", &trust)]);
        for (half, number) in halves(policy).iter().zip(1..) {
            let (name, document) = (format!("{name}-{number}"), half.to_string());
            let created =
                self.query("iam", "CreatePolicy", &[("PolicyName", &name), ("PolicyDocument", &document)]);
            self.query("iam", "AttachRolePolicy", &[role, ("PolicyArn", created["Policy"]["Arn"].text())]);
        }
        created["Role"]["Arn"].text().to_owned()
    }

    /// Deletes a role that [`add_role`](Self::add_role) has created, with its policies.
    #[track_caller]
    pub fn remove_role(&self, name: &str) {
        let role = ("RoleName", name);
        for policy in self.query("iam", "ListAttachedRolePolicies", &[role])["AttachedPolicies"].items() {
            let arn = ("PolicyArn", policy["PolicyArn"].text());
            self.query("iam", "DetachRolePolicy", &[role, arn]);
            self.query("iam", "DeletePolicy", &[arn]);
        }
        self.query("iam", "DeleteRole", &[role]);
    }

    /// A client with a new session of the role.
    #[track_caller]
    pub fn assume_role(&self, arn: &str) -> Self {
        self.signed_in(&self.query("sts", "AssumeRole", &[("RoleArn", arn), ("RoleSessionName", "test")]))
    }
}

/// The policy as one or two policies, of which the first has as many statements as a managed policy has room for.
pub fn halves(policy: &Value) -> Vec<Value> {
    const MANAGED_POLICY_SIZE: usize = 6144;
    let all = crate::text::one_or_many(&policy["Statement"]);
    let document = |statements: &[Value]| json!({"Version": "2012-10-17", "Statement": statements});
    let fitting =
        (1..=all.len()).take_while(|count| document(&all[..*count]).to_string().len() <= MANAGED_POLICY_SIZE);
    let (first, second) = all.split_at(fitting.count());
    [first, second].into_iter().filter(|half| !half.is_empty()).map(document).collect()
}
