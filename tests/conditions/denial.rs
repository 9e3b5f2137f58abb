use std::collections::BTreeMap;

use eks_sandbox::{Fault, When};

use crate::*;

/// The refusal as the service would give it, and what the error has to say. AWS's own words need not name
/// the action; Kubernetes' always do, and must be passed on.
fn denial(service: &str, action: &str) -> (Fault, String) {
    let (status, code) = match service {
        "kubernetes" => (403, "Forbidden"),
        "ec2" => (403, "UnauthorizedOperation"),
        "autoscaling" | "iam" | "route53" | "sqs" => (403, "AccessDenied"),
        _ => (400, "AccessDeniedException"),
    };
    let (message, expected) = match action.strip_prefix("GET ") {
        Some(kind) => [(); 2].map(|()| format!("cannot get resource {kind:?}")).into(),
        None => ("no".to_owned(), format!("needs {service}:{action}.")),
    };
    (When::action(service, action).fail(status, code, &message), expected)
}

#[test]
fn each_denied_read_of_each_resource_is_an_error_that_names_it_and_never_gone() {
    leaving_nothing(|sandbox, terraform| {
        terraform.write(every_resource()).apply();
        // Kubernetes' refusals are retried for a while, since a new access policy takes time to apply.
        // A dependency that is only a `depends_on` can be switched off, so that each resource is refreshed by itself.
        let node_role = terraform.state("eks_karpenter_install.this")["node_role_name"].take();
        let node_role = format!("{node_role}\ndepends_on = [eks_karpenter_install.this]");
        let impatient = every_resource()
            .replace("eks_karpenter_install.this.node_role_name", &node_role)
            .replace("\" {\n  cluster_name", "\" {\n  timeouts = { read = \"0.1s\" }\n  cluster_name");
        terraform.write(impatient.replace("depends_on", "# depends_on")).apply();
        let refresh = |addresses: &[String]| {
            let targets = Vec::from_iter(addresses.iter().map(|address| format!("-target={address}")));
            let arguments = ["apply", "-refresh-only", "-auto-approve"]
                .into_iter()
                .chain(targets.iter().map(String::as_str));
            terraform.try_run(&Vec::from_iter(arguments))
        };

        let mut readers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for resource in terraform.state_file()["resources"].items() {
            let address = format!("{}.{}", resource["type"].text(), resource["name"].text());
            sandbox.take_requests();
            refresh(std::slice::from_ref(&address)).unwrap();
            for request in sandbox.take_requests().into_iter().filter(|request| request.service != "proxy") {
                let addresses = readers.entry((request.service, request.action)).or_default();
                addresses.extend((!addresses.contains(&address)).then(|| address.clone()));
            }
        }
        // No policy can deny this one.
        readers.remove(&("sts".to_owned(), "GetCallerIdentity".to_owned()));
        assert!(readers.len() > 40, "{readers:#?}");

        let (state, mut silent) = (terraform.state_file()["resources"].take(), Vec::new());
        for ((service, action), addresses) in &readers {
            let (fault, expected) = denial(service, action);
            let _denied = sandbox.inject(fault);
            let errors =
                match action.as_str() {
                    // A refresh sends this request for the plan that follows, which only warns if the group is unchanged.
                    "DescribeImages" => Vec::from_iter(addresses.iter().flat_map(|address| {
                        terraform.run(&["plan", &format!("-target={address}")]).warnings()
                    })),
                    _ => refresh(addresses).unwrap_or_else(|failure| failure).errors(),
                };
            for address in addresses {
                let named =
                    |error: &String| error.contains(&format!("with {address},")) && error.contains(&expected);
                silent.extend((!errors.iter().any(named)).then(|| format!("{address}: {service} {action}")));
            }
            assert!(terraform.state_file()["resources"] == state, "denying {action} changed the state");
        }
        // Without the first read a pool selects by the discovery tag, as it did before its permissions had that
        // action. The second only tells whether the principal has been created again, so it is not worth a permission.
        assert_eq!(
            silent,
            ["eks_karpenter_nodepool.general: ec2 DescribeTags", "eks_access.developers: iam GetRole"]
        );

        // Nor does a destroy take a refusal for a part that has gone.
        let everything = Vec::from_iter(readers.keys().filter(|(service, _)| service != "kubernetes"));
        let denied = Vec::from_iter(
            everything.iter().map(|(service, action)| sandbox.inject(denial(service, action).0)),
        );
        let failure = terraform.try_run(&["destroy", "-auto-approve", "-refresh=false"]).unwrap_err();
        assert_eq!(terraform.state_file()["resources"].items().len(), state.items().len(), "{failure}");
        assert!(sandbox.requests().iter().all(|request| !request.mutating));
        drop(denied);

        // The failed destroy has taken only the output along.
        terraform.write(&impatient).apply().assert_contains("0 added, 0 changed, 0 destroyed");
        terraform.destroy();
    });
}
