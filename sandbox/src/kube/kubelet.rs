//! Mocks every kubelet of a cluster. Bound pods become ready, finish and are deleted, but no container runs.

use std::{
    net::Ipv4Addr,
    sync::{
        atomic::{AtomicU32, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Api, fargate};
use crate::text::{Json, now};

/// A pod whose image has this in its name or tag stays in `ImagePullBackOff`.
pub const MISSING_IMAGE: &str = "does-not-exist";

/// A pod whose image has this in its name or tag crashes, or fails if it is not to restart.
const CRASHING_IMAGE: &str = "always-crashes";

/// An image with this in its name or tag is built for Windows. Any other is built for Linux.
const WINDOWS_IMAGE: &str = "windows";

/// Nothing ever connects to these addresses: the pod network only looks a pod up by its address.
static NEXT_ADDRESS: AtomicU32 = AtomicU32::new(Ipv4Addr::new(10, 0, 128, 1).to_bits());

pub fn start(api: &Api) {
    let (changed, changes) = mpsc::channel();
    api.watch("/api/v1/pods", changed.clone());
    api.watch("/api/v1/nodes", changed);
    let api = api.clone();
    thread::spawn(move || {
        let mut pause = Duration::MAX;
        while changes.recv_timeout(pause) != Err(RecvTimeoutError::Disconnected) {
            changes.try_iter().for_each(drop);
            pause = if sync_pods(&api).is_ok() { Duration::MAX } else { Duration::from_millis(200) };
        }
    });
}

fn sync_pods(api: &Api) -> Result<()> {
    let pods = api.list("/api/v1/pods")?;
    let nodes = api.list("/api/v1/nodes")?;
    for node in nodes.iter().map(|node| node["metadata"]["name"].text()) {
        if node.starts_with(fargate::NODE_PREFIX) && !pods.iter().any(|pod| pod["spec"]["nodeName"] == node) {
            api.delete(&format!("/api/v1/nodes/{node}"))?;
        }
    }
    pods.iter().map(|pod| sync_pod(api, pod, &nodes)).fold(Ok(()), Result::and)
}

fn sync_pod(api: &Api, pod: &Value, nodes: &[Value]) -> Result<()> {
    let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
    let path =
        format!("/api/v1/namespaces/{}/pods/{}", metadata["namespace"].text(), metadata["name"].text());
    let is_bound = spec["nodeName"].is_string();
    let node = nodes.iter().find(|node| node["metadata"]["name"] == spec["nodeName"]);
    match node {
        _ if metadata["deletionGracePeriodSeconds"] == 0 => Ok(()),
        _ if metadata["deletionTimestamp"].is_string() || (is_bound && node.is_none()) => {
            api.delete(&format!("{path}?gracePeriodSeconds=0"))
        }
        None if spec["schedulerName"] == fargate::SCHEDULER => fargate::schedule(api, &path, pod),
        Some(node) if pod["status"]["startTime"].is_null() => run(api, &path, pod, node),
        _ => Ok(()),
    }
}

fn run(api: &Api, path: &str, pod: &Value, node: &Value) -> Result<()> {
    let runs_once = pod["spec"]["restartPolicy"] != "Always";
    let containers = pod["spec"]["containers"].items();
    let images = || containers.iter().map(|container| container["image"].text());
    let on_windows = node["metadata"]["labels"]["kubernetes.io/os"] == "windows";
    let unpullable = images().find_map(|image| match image.contains(WINDOWS_IMAGE) {
        _ if image.contains(MISSING_IMAGE) => Some((image, "not found")),
        for_windows if for_windows != on_windows => Some((image, "no match for platform in manifest")),
        _ => None,
    });
    let waiting = |reason, message: &str| json!({"waiting": {"reason": reason, "message": message}});
    let ended =
        |code, reason| json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": now()}});

    let (phase, state) = match (unpullable, images().find(|image| image.contains(CRASHING_IMAGE))) {
        _ if images().any(|image| image.contains(' ')) => {
            ("Pending", waiting("InvalidImageName", "invalid reference format"))
        }
        (Some((image, why)), _) => {
            warn(api, pod, "Failed", &format!("Failed to pull image {image:?}: {why}"))?;
            ("Pending", waiting("ImagePullBackOff", &format!("Back-off pulling image {image:?}")))
        }
        (_, Some(_)) if runs_once => ("Failed", ended(1, "Error")),
        (_, Some(_)) => {
            warn(api, pod, "BackOff", "Back-off restarting failed container")?;
            ("Running", waiting("CrashLoopBackOff", "back-off 10s restarting failed container"))
        }
        _ if runs_once => ("Succeeded", ended(0, "Completed")),
        _ => ("Running", json!({"running": {"startedAt": now()}})),
    };

    let ready = state.get("running").is_some();
    let conditions =
        [("PodScheduled", true), ("Initialized", true), ("ContainersReady", ready), ("Ready", ready)].map(
            |(kind, met)| {
                json!({
                    "type": kind,
                    "status": if met { "True" } else { "False" },
                    "lastTransitionTime": now(),
                })
            },
        );
    let statuses: Vec<_> = containers
        .iter()
        .map(|c| {
            json!({
                "name": c["name"],
                "image": c["image"],
                "imageID": "",
                "ready": ready,
                "restartCount": 0,
                "state": state,
            })
        })
        .collect();
    let address = Ipv4Addr::from_bits(NEXT_ADDRESS.fetch_add(1, Ordering::Relaxed));
    let status = json!({
        "phase": phase,
        "startTime": now(),
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": conditions,
        "containerStatuses": statuses,
    });
    api.patch(&format!("{path}/status"), &json!({"status": status}))
}

fn warn(api: &Api, pod: &Value, reason: &str, message: &str) -> Result<()> {
    let (name, namespace) = (pod["metadata"]["name"].text(), pod["metadata"]["namespace"].text());
    let event = json!({
        "metadata": {"generateName": format!("{name}.x")},
        "involvedObject": {
            "apiVersion": "v1",
            "kind": "Pod",
            "name": name,
            "namespace": namespace,
            "uid": pod["metadata"]["uid"],
        },
        "type": "Warning",
        "reason": reason,
        "message": message,
        "source": {"component": "kubelet"},
        "count": 1,
        "firstTimestamp": now(),
        "lastTimestamp": now(),
    });
    api.post(&format!("/api/v1/namespaces/{namespace}/events"), &event)
}
