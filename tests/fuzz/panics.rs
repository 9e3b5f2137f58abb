//! The whole provider with two more resources, of which one panics. This test program serves it to Terraform.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use async_trait::async_trait;
use eks_parts::clients::Cluster;
use eks_plugin::schema::Schema;
use eks_plugin::{Catalog, Configurable, Diagnostics, ImportTarget, Plan, Resource, Value};
use eks_sandbox::Sandbox;
use terraform_provider_eks::catalog;
use terraform_provider_eks::provider::{Connection, Eks};
use terraform_provider_eks::schema::{Type, terraform_schema};
use tokio::sync::Notify;

use crate::PANIC;

/// Says that the bug is inside the look-up of the cluster, which all resources share.
static INSIDE: Notify = Notify::const_new();

/// `eks_bug` panics inside that look-up. `eks_bystander` asks for the same meanwhile.
struct Extra(&'static str, Arc<Connection>);

impl Configurable for Extra {
    fn name(&self) -> &'static str {
        self.0
    }

    fn schema(&self) -> Schema {
        terraform_schema("", &Type::Object(Vec::new()))
    }

    fn validate(&self, _: &Value, _: &mut Diagnostics) {}
}

#[async_trait]
impl Resource for Extra {
    async fn read(&self, state: Value, _: &mut Vec<u8>, _: &mut Diagnostics) -> Value {
        state
    }

    async fn plan(&self, _: Value, config: Value, _: &mut Vec<u8>, _: &mut Diagnostics) -> Plan {
        Plan { state: config, replace: Vec::new() }
    }

    async fn apply(&self, _: Value, planned: Value, _: Value, _: &mut Vec<u8>, _: &mut Diagnostics) -> Value {
        let aws = self.1.session().unwrap().region(None);
        if self.0 == "eks_bug" {
            let lookup = async {
                INSIDE.notify_one();
                aws.sts().get_caller_identity().send().await.unwrap();
                panic!("the index is 3, but the length is 2")
            };
            aws.once::<Arc<Cluster>>("cluster sandbox", lookup).await.unwrap();
        } else if planned != Value::Null {
            INSIDE.notified().await;
            aws.cluster("sandbox").await.unwrap();
        }
        planned
    }

    fn identity(&self, _: &Value) -> Value {
        Value::Null
    }

    async fn import(&self, _: ImportTarget<'_>, _: &mut Diagnostics) -> Value {
        Value::Null
    }

    fn move_from(&self, _: &str, _: &Value, _: &mut Diagnostics) -> Value {
        Value::Null
    }
}

fn with_a_bug(connection: &Arc<Connection>) -> Catalog {
    let mut catalog = catalog(connection);
    for name in ["eks_bug", "eks_bystander"] {
        catalog.resources.push(Box::new(Extra(name, connection.clone())));
    }
    catalog
}

#[test]
fn a_panic_is_one_resources_error_and_spares_the_others() {
    if std::env::var_os("TF_PLUGIN_MAGIC_COOKIE").is_some() {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(16 << 20).build();
        return runtime.unwrap().block_on(eks_plugin::serve(Eks::new(with_a_bug), "")).unwrap();
    }
    let sandbox = Sandbox::start();
    let (before, provider) = (sandbox.inventory(), sandbox.directory().join("provider-with-a-bug"));
    // Terraform wants the handshake on the first line, before which the test harness prints its own.
    let launcher = format!(
        "#!/bin/sh\n{:?} panics:: --quiet --no-capture | grep --line-buffered '|grpc|'\n",
        std::env::current_exe().unwrap()
    );
    fs::write(&provider, launcher).unwrap();
    fs::set_permissions(&provider, Permissions::from_mode(0o755)).unwrap();

    let terraform = sandbox.terraform(&provider);
    terraform.write(
        r#"resource "eks_bug" "this" {}
           resource "eks_bystander" "this" {}
           resource "eks_irsa_role" "web" {
             cluster_name     = var.cluster_name
             name             = "web"
             service_accounts = ["shop:web"]
             depends_on       = [eks_bystander.this]
           }"#,
    );
    let errors = terraform.try_apply().unwrap_err().errors();
    assert_eq!(errors.len(), 1, "{errors:#?}");
    for words in [PANIC, "with eks_bug.this,", "the index is 3, but the length is 2"] {
        assert!(errors[0].contains(words), "{errors:#?}");
    }
    let role = sandbox.aws().query("iam", "GetRole", &[("RoleName", "web")]);
    assert_eq!(role["Role"]["Arn"], terraform.state("eks_irsa_role.web")["arn"]);
    terraform.destroy();
    sandbox.assert_inventory(&before);
}
