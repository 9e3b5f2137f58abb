//! The rules of docs/architecture.md that the compiler does not enforce.

mod imports;
mod modules;
mod packages;

use std::{env, path::PathBuf, sync::LazyLock};

use self::{imports::Imports, packages::Package};

/// Each workspace package, and the other workspace packages that it may depend on outside its tests.
const WORKSPACE_DEPENDENCIES: &[(&str, &[&str])] = &[
    ("eks-chart", &[]),
    ("eks-engine", &[]),
    ("eks-kube", &[]),
    ("eks-plugin", &[]),
    ("eks-policy", &[]),
    ("eks-helm", &["eks-chart", "eks-kube"]),
    ("eks-parts", &["eks-chart", "eks-engine", "eks-helm", "eks-kube", "eks-policy"]),
    (PROVIDER, &["eks-chart", "eks-engine", "eks-helm", "eks-kube", "eks-parts", "eks-plugin", "eks-policy"]),
    // These are never linked into the provider.
    ("eks-policy-audit", &[]),
    ("eks-sandbox", &[]),
    ("prost-build", &[]),
    ("xtask", &["eks-chart", "eks-sandbox"]),
];

const PROVIDER: &str = "terraform-provider-eks";

/// Folders of the provider's crate, and the folders that they must not import from.
const FORBIDDEN_IMPORTS: &[(&str, &[&str])] = &[
    (
        "src/schema",
        &[
            "src/lifecycle",
            "src/provider",
            "src/resources",
            "src/data_sources",
            "src/ephemeral_resources",
            "src/actions",
            "src/functions",
        ],
    ),
    (
        "src/lifecycle",
        &["src/resources", "src/data_sources", "src/ephemeral_resources", "src/actions", "src/functions"],
    ),
];

static IMPORTS: LazyLock<Imports> = LazyLock::new(|| {
    let root = workspace_root();
    Imports::of_crates(&root, packages::load(&root).into_iter().flat_map(|package| package.crate_roots))
});

#[test]
fn no_files_import_each_other_in_a_circle() {
    let advice = "Move what the files share into a file of its own, which imports none of them.";
    assert_none(&IMPORTS.cycles(), advice);
}

#[test]
fn the_schema_and_the_lifecycle_import_nothing_from_the_layers_above_them() {
    let mut violations = Vec::new();
    for (folder, above) in FORBIDDEN_IMPORTS {
        for name in above.iter().chain([folder]) {
            assert!(workspace_root().join(name).is_dir(), "the rule names {name}, which does not exist");
        }
        violations.extend(IMPORTS.between(folder, above));
    }
    assert_none(&violations, "Have the upper layer pass in what the lower one needs.");
}

#[test]
fn each_package_depends_only_on_the_layers_below_it() {
    let violations = forbidden_dependencies(&packages::load(&workspace_root()));
    assert_none(&violations, "docs/architecture.md describes which package may depend on which.");
}

#[test]
fn each_kind_of_forbidden_dependency_is_reported() {
    let package = |name: &str, dependencies: &[&str]| Package {
        name: name.into(),
        dependencies: dependencies.iter().map(ToString::to_string).collect(),
        crate_roots: Vec::new(),
    };
    let packages = [
        package("eks-plugin", &["aws-lc-rs"]),
        package("eks-engine", &["aws-smithy-types"]),
        package("eks-parts", &["aws-sdk-eks", "eks-engine", "eks-plugin", "kube"]),
        package(PROVIDER, &["aws-config", "eks-parts", "k8s-openapi", "kube", "serde"]),
        package("prost-build", &["prost-build"]),
        package("eks-new", &[]),
    ];
    assert_eq!(
        forbidden_dependencies(&packages),
        [
            "eks-engine must not depend on aws-smithy-types",
            "eks-parts must not depend on eks-plugin",
            "terraform-provider-eks must not depend on aws-config",
            "terraform-provider-eks must not depend on k8s-openapi",
            "terraform-provider-eks must not depend on kube",
            "eks-new is missing from WORKSPACE_DEPENDENCIES",
        ]
    );
}

fn forbidden_dependencies(packages: &[Package]) -> Vec<String> {
    let mut violations = Vec::new();
    for Package { name, dependencies, .. } in packages {
        let Some((_, below)) = WORKSPACE_DEPENDENCIES.iter().find(|(known, _)| known == name) else {
            violations.push(format!("{name} is missing from WORKSPACE_DEPENDENCIES"));
            continue;
        };
        let is_allowed = |dependency: &str| match dependency {
            // crates/protoc-free depends on the published package whose name it takes.
            _ if dependency == name => true,
            _ if packages.iter().any(|package| package.name == dependency) => below.contains(&dependency),
            // AWS-LC is a cryptography library, and no part of the SDK.
            _ if dependency.starts_with("aws-") => name == "eks-parts" || dependency.starts_with("aws-lc-"),
            "kube" | "k8s-openapi" => name != PROVIDER,
            _ => true,
        };
        let forbidden = dependencies.iter().filter(|dependency| !is_allowed(dependency));
        violations.extend(forbidden.map(|dependency| format!("{name} must not depend on {dependency}")));
    }
    violations
}

fn workspace_root() -> PathBuf {
    let xtask = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets this variable"));
    xtask.canonicalize().unwrap().parent().unwrap().into()
}

#[track_caller]
fn assert_none(violations: &[String], advice: &str) {
    assert!(violations.is_empty(), "\n{}\n\n{advice}", violations.join("\n"));
}
