//! Decides whether a generated configuration may take over a release.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eks_helm::Record;
use eks_kube::Object;
use eks_kube::fields::{entries, label};
use serde_json::Value as Json;

/// How the keys of credentials end, without case, dashes and underscores.
const SECRET_ENDINGS: [&str; 8] =
    ["accesskey", "apikey", "passphrase", "password", "privatekey", "secret", "secretkey", "token"];

/// Why it must not, if so.
pub fn obstacle(record: &Record) -> Option<String> {
    if record.objects.iter().any(|object| label(&object.body, "helm.toolkit.fluxcd.io/name").is_some()) {
        return Some("Flux manages it".to_owned());
    }
    let paths = secret_paths(&Json::Object(record.values.clone()), &record.objects).join(", ");
    (!paths.is_empty()).then(|| {
        format!(
            "the configuration would show its values {paths}, so import it by hand and put those in values_wo"
        )
    })
}

/// The paths of the values that are named like credentials, or that are the data of one of the Secrets in `objects`.
fn secret_paths(values: &Json, objects: &[Object]) -> Vec<String> {
    let secrets = objects.iter().filter(|object| object.is_secret());
    let data = BTreeSet::from_iter(
        secrets.flat_map(|it| entries(&it.body["data"])).filter_map(|(_, it)| it.as_str()),
    );
    let (mut pending, mut found) = (vec![(String::new(), "", values)], Vec::new());
    while let Some((path, key, value)) = pending.pop() {
        match value {
            Json::Object(fields) => {
                // An item of `env` has its name beside its value.
                let key_of = |key| if key == "value" { value["name"].as_str().unwrap_or(key) } else { key };
                pending.extend(fields.iter().map(|(key, it)| (format!("{path}.{key}"), key_of(key), it)));
            }
            Json::Array(items) => {
                pending.extend((0..).zip(items).map(|(n, it)| (format!("{path}[{n}]"), key, it)))
            }
            Json::String(text)
                if !text.is_empty() && (is_secret_key(key) || data.contains(&*STANDARD.encode(text))) =>
            {
                found.push(path.trim_start_matches('.').to_owned());
            }
            _ => {}
        }
    }
    found.sort();
    found
}

/// A key such as `existingSecret` names a Secret, and is none.
fn is_secret_key(key: &str) -> bool {
    let key = key.to_lowercase().replace(['-', '_'], "");
    !key.contains("existing") && SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_secret_by_its_name_or_by_where_the_chart_puts_it() {
        let values = json!({
            "auth": {"adminPassword": "a", "existingSecret": "b", "token": "", "licence": "hunter2"},
            "env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "c"}, {"name": "AWS_REGION", "value": "d"}],
            "automountServiceAccountToken": true,
        });
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"l": "hunter2"}});
        let objects = Object::from_documents(vec![secret], "shop").unwrap();
        assert_eq!(secret_paths(&values, &objects), ["auth.adminPassword", "auth.licence", "env[0].value"]);
    }
}
