//! What is applied, and which commands are then measured.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use eks_sandbox::{ACCOUNT, ClusterOptions, Json, Login, Sandbox, add_roles_named_in};
use serde_json::{Value, json};

use super::{
    figures::{LATENCIES, Side, Work},
    lab::{APPLY, Configuration, DESTROY, Lab, PLAN},
    meter,
    targets::Row,
};

const QUICKSTART_RESOURCES: usize = 4;
const ROLES: usize = 50;
const OBJECTS: usize = 100;
const ROWS: usize = 30;
const PLATFORM_RESOURCES: usize = 20;
/// How many times more roles, clusters and objects the scaling rows have.
const GROWTH: usize = 10;
/// This text is in the provider's owner tags and records. hashicorp's providers write nothing like them.
const BOOKKEEPING: &str = "terraform-provider-eks";

pub type Study = fn(&mut Lab) -> Result<()>;

/// The studies are ordered so that none leaves anything behind that slows a later comparison with hashicorp's
/// providers.
pub fn needed_by(rows: &[Row]) -> Vec<Study> {
    let needs = |any: &[Row]| any.iter().any(|row| rows.contains(row));
    let plans = needs(&[Row::Memory, Row::Requests, Row::RoundTrips]);
    let quickstart: Option<Study> = match needs(&[Row::ApplyDestroy, Row::ApplyRequests, Row::Memory]) {
        true => Some(|lab| quickstart(lab, (lab.runs / 2).max(1))),
        false => (plans || needs(&[Row::Quickstart])).then_some(|lab| quickstart(lab, 1)),
    };
    let roles: Option<Study> = match needs(&[Row::BesideAws]) {
        true => Some(|lab| roles(lab, true)),
        false => (plans || needs(&[Row::Roles])).then_some(|lab| roles(lab, false)),
    };
    let scale = needs(&[Row::Scale]);
    let objects = needs(&[Row::Objects]).then_some(many_objects as Study);
    let scaling = [objects, scale.then_some(many_roles), scale.then_some(many_clusters)];
    let access = needs(&[Row::Access]).then_some(many_rows as Study);
    let platform = needs(&[Row::Platform, Row::Memory, Row::RoundTrips]).then_some(platform as Study);
    [quickstart, roles].into_iter().chain(scaling).chain([access, platform]).flatten().collect()
}

/// Each side has a cluster of its own, and both clusters run while either side plans.
fn platform(lab: &mut Lab) -> Result<()> {
    const NAMES: [&str; 2] = ["platform-1", "platform-2"];
    lab.clear()?;
    let developers = format!("arn:aws:iam::{ACCOUNT}:role/developers");
    add_roles_named_in(lab.sandbox.aws(), &format!("{developers:?}"));
    let shared = json!({
        "zone_id": lab.sandbox.zone_id(),
        "chart_repository": lab.sandbox.charts().http(Login::Anonymous),
        "developer_arns": [developers],
        "cidr": "10.1.0.0/16",
    });
    let before = lab.sandbox.inventory();
    let ours = applied(
        lab,
        Side::Ours,
        &[("examples/production/platform", shared.overlaid(&json!({ "name": NAMES[0] })))],
    )?;
    let (created, between) = (platform_kinds(&lab.sandbox, &before), lab.sandbox.inventory());

    let state = ours.state()?;
    let node_role =
        instances(&state).find_map(|it| it["release"].is_object().then(|| it["node_role_name"].as_str())?);
    let controllers = controllers(&state)?.to_string();
    let controllers =
        controllers.replace(node_role.context("Karpenter has no node role")?, "platform-1-karpenter-node");
    let controllers: Value = serde_json::from_str(&controllers.replace(NAMES[0], NAMES[1]))?;
    let module = |has_crds: bool| {
        let kubeconfig = lab.sandbox.kubeconfig();
        let own = json!({ "name": NAMES[1], "controllers": controllers, "kubeconfig": kubeconfig, "has_crds": has_crds });
        [("bench/peer-platform", shared.overlaid(&own))]
    };
    let peer = applied(lab, Side::Peer, &module(false))?;
    peer.write(&module(true))?;
    lab.run(&peer, APPLY)?;
    let added = platform_kinds(&lab.sandbox, &between);
    ensure!(added == created, "our platform is {created:#?}\nbut the peer's is {added:#?}");

    lab.count_round_trips(Work::PlatformPlan, &ours)?;
    plan_in_rounds(
        lab,
        &[applied_floor(lab, PLATFORM_RESOURCES)?, ours, peer].map(|it| (Work::PlatformPlan, it)),
    )
}

/// Leaves out what Karpenter creates in its own time, and the role for Spot, which an account has only once.
fn platform_kinds(sandbox: &Sandbox, before: &[String]) -> BTreeMap<String, usize> {
    let mut added = sandbox.changes_since(before).added;
    let others = ["launch template karpenter.k8s.aws/", "iam instance profile ", "AWSServiceRoleForEC2Spot"];
    added.retain(|line| !others.iter().any(|sign| line.contains(sign)));
    kinds_of(&added)
}

fn many_rows(lab: &mut Lab) -> Result<()> {
    lab.clear()?;
    lab.sandbox.add_cluster(ClusterOptions {
        authentication_mode: "CONFIG_MAP".into(),
        ..ClusterOptions::named("mapped")
    });
    let module = |rows| [("bench/access", json!({ "cluster_name": "mapped", "rows": rows }))];
    let ours = lab.configuration(Side::Ours, &module(0))?;
    for (work, rows) in [(Work::AccessPlan, ROWS), (Work::ManyAccessPlan, ROWS * GROWTH)] {
        ours.write(&module(rows))?;
        lab.run(&ours, APPLY)?;
        plan_in_rounds(lab, &[(work, ours.clone())])?;
    }
    Ok(())
}

/// The two sides cannot be in the cluster together, so they take turns.
fn quickstart(lab: &mut Lab, turns: usize) -> Result<()> {
    let inputs = inputs(&lab.sandbox).overlaid(&json!({ "cluster_name": lab.sandbox.cluster_name() }));
    let our_side = |lab: &Lab| lab.configuration(Side::Ours, &[("examples/quickstart", inputs.clone())]);

    // A turn that is not measured starts Kubernetes, and has moto load its services.
    lab.sandbox.kubectl(&["get", "nodes"]);
    let (first, before) = (our_side(lab)?, lab.sandbox.inventory());
    lab.run(&first, APPLY)?;
    let (created, controllers) =
        (kinds_of(&lab.sandbox.changes_since(&before).added), controllers(&first.state()?)?);
    lab.run(&first, DESTROY)?;

    for (latency, turn) in
        LATENCIES.into_iter().flat_map(|latency| (0..turns).map(move |turn| (latency, turn)))
    {
        lab.set_latency(latency);
        let prefix = format!("peer-{latency}-{turn}");
        let kubeconfig = lab.sandbox.kubeconfig();
        let peer = inputs
            .overlaid(&json!({ "prefix": prefix, "controllers": controllers, "kubeconfig": kubeconfig }));
        let peer = lab.configuration(Side::Peer, &[("bench/peer-quickstart", peer)])?;
        for configuration in [floor(lab, QUICKSTART_RESOURCES)?, peer, our_side(lab)?] {
            let before = lab.sandbox.inventory();
            lab.measure(Work::QuickstartApply, &configuration, APPLY)?;
            if configuration.side != Side::Floor {
                let (side, added) = (configuration.side, kinds_of(&lab.sandbox.changes_since(&before).added));
                ensure!(
                    added == created,
                    "the quickstart creates {created:#?}\nbut {side} has created {added:#?}"
                );
            }
            meter::await_quiet()?;
            for _ in 0..if turn == 0 { lab.runs } else { 0 } {
                lab.measure(Work::QuickstartPlan, &configuration, PLAN)?;
            }
            if (configuration.side, latency, turn) == (Side::Ours, 0, 0) {
                lab.count_round_trips(Work::QuickstartPlan, &configuration)?;
            }
            match configuration.side {
                Side::Peer => {
                    lab.measure_until_only_queue(&configuration, format!("{prefix}-interruptions"))?;
                    // Helm leaves a chart's `crds/` behind, and the next side must find none.
                    lab.sandbox.kubectl(&["delete", "crd", "dnsendpoints.externaldns.k8s.io"]);
                }
                _ => lab.measure(Work::QuickstartDestroy, &configuration, DESTROY)?,
            }
        }
    }
    Ok(())
}

fn roles(lab: &mut Lab, beside_aws: bool) -> Result<()> {
    let cluster = lab.sandbox.cluster_name().to_owned();
    let module = |path, prefix, count| roles_module(path, &cluster, prefix, count);
    let before = lab.sandbox.inventory();
    let ours = applied(lab, Side::Ours, &[module("bench/roles", "ours", ROLES)])?;
    let (created, between) = (kinds_of(&lab.sandbox.changes_since(&before).added), lab.sandbox.inventory());
    let peer = applied(lab, Side::Peer, &[module("bench/peer-roles", "peer", ROLES)])?;
    let added = kinds_of(&lab.sandbox.changes_since(&between).added);
    ensure!(added == created, "our roles are {created:#?}\nbut the peer's are {added:#?}");

    let mut plans = Vec::from([applied_floor(lab, ROLES)?, ours, peer].map(|each| (Work::RolesPlan, each)));
    if beside_aws {
        let modules = [module("bench/peer-roles", "none", 0), module("bench/roles", "beside", ROLES)];
        plans.push((Work::RolesBesideAwsPlan, lab.configuration(Side::Floor, &modules[..1])?));
        plans.push((Work::RolesBesideAwsPlan, applied(lab, Side::Ours, &modules)?));
    }
    plan_in_rounds(lab, &plans)
}

fn many_roles(lab: &mut Lab) -> Result<()> {
    let has_few = lab.series.iter().any(|series| series.case.work == Work::RolesPlan);
    let sizes = [(Work::ManyRolesPlan, "many", ROLES * GROWTH), (Work::RolesPlan, "few", ROLES)];
    let mut plans = Vec::new();
    for (work, prefix, count) in sizes.into_iter().take(if has_few { 1 } else { 2 }) {
        let module = roles_module("bench/roles", lab.sandbox.cluster_name(), prefix, count);
        plans.extend([(work, applied_floor(lab, count)?), (work, applied(lab, Side::Ours, &[module])?)]);
    }
    plan_in_rounds(lab, &plans)
}

fn many_objects(lab: &mut Lab) -> Result<()> {
    let sizes = [
        (Work::ObjectsApply, Work::ObjectsPlan, OBJECTS),
        (Work::ManyObjectsApply, Work::ManyObjectsPlan, OBJECTS * GROWTH),
    ];
    lab.sandbox.kubectl(&["get", "nodes"]);
    for (latency, (apply, plan, count)) in LATENCIES.into_iter().flat_map(|it| sizes.map(|size| (it, size))) {
        let inputs = json!({ "cluster_name": lab.sandbox.cluster_name(), "objects": count });
        let ours = lab.configuration(Side::Ours, &[("bench/objects", inputs)])?;
        for turn in 0..(lab.runs / 2).max(1) {
            lab.set_latency(latency);
            lab.measure(apply, &ours, APPLY)?;
            for _ in 0..if turn == 0 { lab.runs } else { 0 } {
                lab.measure(plan, &ours, PLAN)?;
            }
            lab.set_latency(0);
            lab.run(&ours, DESTROY)?;
        }
    }
    Ok(())
}

/// One configuration grows, so the plan of one cluster does not share the machine with nine idle ones.
fn many_clusters(lab: &mut Lab) -> Result<()> {
    let inputs = inputs(&lab.sandbox);
    let module = |names: &[String]| ("bench/clusters", inputs.overlaid(&json!({ "cluster_names": names })));
    let mut names = vec![lab.sandbox.cluster_name().to_owned()];
    let ours = lab.configuration(Side::Ours, &[module(&names)])?;
    for (work, count) in [(Work::OneClusterPlan, 1), (Work::ManyClustersPlan, GROWTH)] {
        for number in names.len()..count {
            names.push(format!("cluster-{number}"));
            lab.sandbox.add_cluster(ClusterOptions::named(&names[number]));
        }
        for name in &names {
            lab.sandbox.kubectl(&["get", "nodes", "--context", name]);
        }
        ours.write(&[module(&names)])?;
        lab.run(&ours, APPLY)?;
        let floor = applied_floor(lab, count * QUICKSTART_RESOURCES)?;
        plan_in_rounds(lab, &[(work, floor), (work, ours.clone())])?;
    }
    Ok(())
}

/// Each round plans every configuration once, so that a change in the machine's speed affects all of them alike.
fn plan_in_rounds(lab: &mut Lab, plans: &[(Work, Configuration)]) -> Result<()> {
    meter::await_quiet()?;
    for latency in LATENCIES {
        lab.set_latency(latency);
        for (work, configuration) in plans.iter().cycle().take(plans.len() * lab.runs) {
            lab.measure(*work, configuration, PLAN)?;
        }
    }
    lab.set_latency(0);
    Ok(())
}

fn inputs(sandbox: &Sandbox) -> Value {
    json!({
        "subnet_ids": sandbox.network().subnet_ids,
        "zone_id": sandbox.zone_id(),
        "chart_repository": sandbox.charts().http(Login::Anonymous),
    })
}

fn roles_module(path: &'static str, cluster: &str, prefix: &str, count: usize) -> (&'static str, Value) {
    (path, json!({ "cluster_name": cluster, "prefix": prefix, "roles": count }))
}

fn applied(lab: &Lab, side: Side, modules: &[(&str, Value)]) -> Result<Configuration> {
    let configuration = lab.configuration(side, modules)?;
    lab.run(&configuration, APPLY).map(|()| configuration)
}

fn floor(lab: &Lab, resources: usize) -> Result<Configuration> {
    lab.configuration(Side::Floor, &[("bench/floor", json!({ "resources": resources }))])
}

fn applied_floor(lab: &Lab, resources: usize) -> Result<Configuration> {
    let floor = floor(lab, resources)?;
    lab.run(&floor, APPLY).map(|()| floor)
}

/// The attributes of each resource in a state.
fn instances(state: &Value) -> impl Iterator<Item = &Value> {
    state["resources"]
        .items()
        .iter()
        .flat_map(|resource| resource["instances"].items())
        .map(|it| &it["attributes"])
}

/// The chart versions and the policies in one of our states, for the peer to use the same.
fn controllers(state: &Value) -> Result<Value> {
    let controllers = instances(state).filter(|it| it["release"].is_object()).map(|it| {
        let policies = it["policy_documents"].as_object().context("a controller has no policies")?;
        // Terraform reads the strings of a JSON configuration as templates.
        let policies: Vec<_> = policies.values().map(|json| json.text().replace("${", "$${")).collect();
        Ok((
            it["release"]["name"].text(),
            json!({ "version": it["release"]["version"], "policies": policies }),
        ))
    });
    controllers.collect()
}

/// Counts an inventory's lines by kind. A line's kind is the line without its names, ids and ARNs.
fn kinds_of(lines: &[String]) -> BTreeMap<String, usize> {
    let mut kinds = BTreeMap::new();
    for line in lines.iter().filter(|line| !line.contains(BOOKKEEPING)) {
        let is_plain = |word: &&str| *word == "ec2" || word.bytes().all(|byte| byte.is_ascii_lowercase());
        *kinds.entry(Vec::from_iter(line.split(' ').filter(is_plain)).join(" ")).or_default() += 1;
    }
    kinds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_are_counted_by_kind_whatever_their_names() {
        let lines = [
            "iam role a-1",
            "iam role b-2",
            "iam role b-2 policy arn:aws:iam::aws:policy/X",
            "iam role b-2 tag terraform-provider-eks/owner 1",
            "ec2 us-east-1 launch template c-3",
        ];
        let lines = lines.map(String::from);
        let kinds = [("ec2 launch template", 1), ("iam role", 2), ("iam role policy", 1)];
        assert_eq!(kinds_of(&lines), kinds.map(|(kind, n)| (kind.to_owned(), n)).into());
    }
}
