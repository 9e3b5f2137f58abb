//! What Helm 3 accepts and a plain server-side apply does not, and what neither accepts.

use eks_helm::Deployment;
use serde_json::{Value, json};

use crate::charts::{self, chart, only};
use crate::story::{Story, assert_fails, within};

const REPEATING: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: false
      imagePullSecrets: [{name: mirror}, {name: mirror}]
      volumes:
      - {name: cache, emptyDir: {}}
      {{- if .Values.volumes }}
      - {name: cache, emptyDir: {medium: Memory}}
      {{- end }}
      containers:
      - name: web
        image: {{ .Values.image | default "web" }}
        ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}, {containerPort: 53, protocol: TCP, name: dns}]
        volumeMounts:
        - {name: cache, mountPath: /cache}
        {{- if .Values.volumes }}
        - {name: cache, mountPath: /cache, readOnly: true}
        {{- end }}
        env:
        - {name: GATES, value: first}
        - {name: MODE, value: fast}
        - {name: GATES, value: {{ .Values.gates | default "last" | quote }}}
---
{apiVersion: v1, kind: Secret, metadata: {name: zzz}, type: {{ .Values.type | default "Opaque" }}}
"#;

#[tokio::test]
async fn the_last_of_a_repeated_key_wins_also_in_a_release_of_helms() {
    let story = Story::new("repeated").await;
    let chart = only(REPEATING);
    let pod = || story.get("deployment/web")["spec"]["template"]["spec"].take();
    let variables =
        |gates: &str| json!([{"name": "MODE", "value": "fast"}, {"name": "GATES", "value": gates}]);

    story.run(&format!("helm3 install web {}", chart.path().display()));
    let of_helm = pod();
    assert_eq!(of_helm["containers"][0]["env"][2], json!({"name": "GATES", "value": "last"}));
    story.assert_no_drift().await;
    assert_eq!(story.deploy(&chart, "unused: true").await.unwrap().revision, 2);
    assert_eq!(pod(), of_helm, "taking it over restarts no pod");
    story.assert_no_drift().await;

    let broken = story.deployment(&chart, "{image: does-not-exist, gates: other}");
    assert_fails(
        story.releases.deploy(Deployment { deadline: within(4), ..broken }).await,
        &["was rolled back"],
    );
    assert_eq!(pod()["containers"][0]["env"], variables("last"));
    story.assert_no_drift().await;

    story.run("kubectl set env deployment/web GATES=first");
    assert_eq!(
        story.drift().await,
        ["Deployment repeated/web: spec.template.spec.containers[web].env[GATES].value differs"]
    );
    story.repair().await.unwrap();
    assert_eq!(pod()["containers"][0]["env"], variables("last"));

    story.deploy(&chart, "{volumes: true, gates: '$(GATES),more'}").await.unwrap();
    let (pod, container) = (pod(), &pod()["containers"][0]);
    assert_eq!(container["env"], variables("first,more"));
    assert_eq!(
        container["ports"],
        json!([{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53, "protocol": "TCP", "name": "dns"}])
    );
    assert_eq!(
        container["volumeMounts"],
        json!([{"name": "cache", "mountPath": "/cache", "readOnly": true}])
    );
    assert_eq!(pod["volumes"], json!([{"name": "cache", "emptyDir": {"medium": "Memory"}}]));
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "mirror"}]));
    story.assert_no_drift().await;
    story.uninstall().await.unwrap();
}

#[tokio::test]
async fn the_last_of_a_repeated_key_wins_in_a_custom_resource() {
    let story = Story::new("repeated-custom").await;
    let fields = "tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
          routes: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [host, port], items: {
            type: object, required: [host],
            properties: {host: {type: string}, port: {type: integer, default: 80}, to: {type: string}}}},
          steps: {type: array, items: {type: object, properties: {host: {type: string}}}}";
    let widget = charts::widget("repeated", "repeated-custom", "web")
        + "tags: [a, b, a]\nsteps: [{host: a}, {host: a}]\n\
           routes: [{host: 'a]', to: first}, {host: 'a]', port: 81}, {host: 'a]', port: 80, to: last}]";
    let files = [("crds/widget.yaml", &*charts::crd("repeated", fields)), ("templates/all.yaml", &widget)];
    story.deploy(&chart("web", "1.0.0", &files), "").await.unwrap();
    let live = story.get("widgets.repeated.example.com/web");
    assert_eq!(live["tags"], json!(["b", "a"]));
    assert_eq!(live["routes"], json!([{"host": "a]", "port": 81}, {"host": "a]", "port": 80, "to": "last"}]));
    assert_eq!(live["steps"], json!([{"host": "a"}, {"host": "a"}]), "this list has no keys");
    story.assert_no_drift().await;
}

const SWITCHING: &str = r#"
{{- range $kind, $field := dict "Deployment" "strategy" "StatefulSet" "updateStrategy" "DaemonSet" "updateStrategy" }}
apiVersion: apps/v1
kind: {{ $kind }}
metadata: {name: web}
spec:
  {{- with index $.Values $kind }}
  {{ $field }}: {type: {{ . }}}
  {{- end }}
  selector: {matchLabels: {app: {{ $kind }}}}
  template:
    metadata: {labels: {app: {{ $kind }}}}
    spec: {containers: [{name: web, image: web}]}
---
{{- end }}
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {{ merge (dict "ports" (list (dict "port" 80))) (.Values.service | default dict) | toJson }}
"#;

#[tokio::test]
async fn what_the_server_filled_in_for_one_type_does_not_block_another() {
    let story = Story::new("switching").await;
    let chart = only(SWITCHING);
    let deployment = |values: &str| Deployment { wait: false, ..story.deployment(&chart, values) };
    let types = || {
        let at =
            |object: &str, pointer: &str| story.get(object).pointer(pointer).cloned().unwrap_or_default();
        Value::from_iter([
            at("deployment/web", "/spec/strategy/type"),
            at("statefulset/web", "/spec/updateStrategy/type"),
            at("daemonset/web", "/spec/updateStrategy/type"),
            at("service/web", "/spec/type"),
        ])
    };
    let switched = "Deployment: Recreate, StatefulSet: OnDelete, DaemonSet: OnDelete";
    let balanced = "service: {type: LoadBalancer, externalTrafficPolicy: Local, sessionAffinity: ClientIP}";
    let rolling = "RollingUpdate";
    for (values, expected) in [
        (format!("{{Deployment: RollingUpdate, {balanced}}}"), [rolling, rolling, rolling, "LoadBalancer"]),
        (format!("{{{switched}}}"), ["Recreate", "OnDelete", "OnDelete", "ClusterIP"]),
        ("service: {type: NodePort}".to_owned(), [rolling, rolling, rolling, "NodePort"]),
        (
            format!("{{{switched}, service: {{type: ExternalName, externalName: example.com}}}}"),
            ["Recreate", "OnDelete", "OnDelete", "ExternalName"],
        ),
        (balanced.to_owned(), [rolling, rolling, rolling, "LoadBalancer"]),
    ] {
        story.releases.dry_run(&deployment(&values)).await.unwrap();
        story.releases.deploy(deployment(&values)).await.unwrap();
        assert_eq!(types(), json!(expected));
        story.assert_no_drift().await;
    }
    story.uninstall().await.unwrap();

    let helm = |verb: &str, strategy: &str| {
        story.run(&format!("helm3 {verb} web {} --set Deployment={strategy}", chart.path().display()));
        story.get("deployment/web")["spec"]["strategy"].take()
    };
    helm("install", rolling);
    let of_helm = helm("upgrade", "Recreate");
    helm("upgrade", rolling);
    story.releases.dry_run(&deployment("Deployment: Recreate")).await.unwrap();
    story.releases.deploy(deployment("Deployment: Recreate")).await.unwrap();
    assert_eq!(story.get("deployment/web")["spec"]["strategy"], of_helm);
    story.uninstall().await.unwrap();
}

const CHECKED: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ .Values.replicas | default 0 }}
  selector: {matchLabels: {app: {{ .Values.app | default "web" }}}}
  template:
    metadata: {labels: {app: {{ .Values.app | default "web" }}}}
    spec: {containers: [{{ merge (.Values.container | default dict) (dict "name" "web" "image" "web") | toJson }}]}
---
{apiVersion: v1, kind: Secret, metadata: {name: web}, data: {password: {{ .Values.password | default "YQ==" }}}}
"#;

#[tokio::test]
async fn an_invalid_object_is_refused_by_a_dry_run_and_never_retried() {
    let story = Story::new("invalid").await;
    let widget = charts::widget("invalid", "invalid", "web");
    let files = [
        ("crds/widget.yaml", &*charts::crd("invalid", "")),
        ("templates/all.yaml", CHECKED),
        ("templates/widget.yaml", &widget),
    ];
    let chart = chart("web", "1.0.0", &files);
    let too_much = "container: {resources: {limits: {memory: 512MB}}}";
    let cases = [
        (too_much, "containers[0].resources.limits.memory is not a quantity"),
        ("replicas: -1", "spec.replicas"),
        ("container: {imagePullPolicy: hunter2}", "supported values"),
        ("container: {imagPullPolicy: Always}", "imagPullPolicy"),
        ("container: {env: [{name: A, value: 20242024}]}", "expected string"),
        ("password: hunter2!", "Secret"),
    ];
    let dry_run = async |namespace: &str, values: &str| {
        let deployment = Deployment { namespace: namespace.to_owned(), ..story.deployment(&chart, values) };
        story.releases.dry_run(&deployment).await.map(drop)
    };
    let refuses_each = async |namespace: &str| {
        let writes = story.writes();
        dry_run(namespace, "replicas: 1").await.unwrap();
        for (values, reason) in cases {
            let message =
                assert_fails(dry_run(namespace, values).await, &[reason, &format!("{namespace}/web")]);
            assert!(!message.contains("hunter2") && !message.contains("20242024"), "{message}");
        }
        assert_eq!(story.writes(), writes);
    };

    for (values, _) in cases {
        let before = story.requests().len();
        story
            .releases
            .deploy(Deployment { deadline: within(10), ..story.deployment(&chart, values) })
            .await
            .unwrap_err();
        let requests = story.requests().split_off(before);
        let tries =
            |path: &str| requests.iter().filter(|each| each.mutating && each.detail.contains(path)).count();
        assert!(tries("deployments/web") <= 1 && tries("secrets/web") == 1, "{values}: {requests:#?}");
    }
    story.uninstall().await.unwrap();
    refuses_each("invalid").await;
    refuses_each("invalid-and-missing").await;
    story.deploy(&chart, "").await.unwrap();
    refuses_each("invalid").await;
    assert_fails(dry_run("invalid", "app: other").await, &["spec.selector: field is immutable"]);

    let unserved = only(&format!(
        "{}---\n{}",
        charts::crd("unserved", ""),
        widget.replace("invalid.example.com/v1", "unserved.example.com/v2")
    ));
    assert_fails(story.deploy(&unserved, "").await, &["does not serve that kind in unserved.example.com/v2"]);
}
