//! Terraform plans each change twice: at plan, when inputs may be unknown, and at apply, when all are known. Whatever
//! the first plan shows as known, the second must repeat, or the apply fails with "inconsistent final plan".
//!
//! The plans are made without Terraform, by a second process of this test that has the sandbox's environment.

use std::env;

use eks_plugin::schema::{AttributeType, Block};
use eks_plugin::{Diagnostics, Plan, Provider, Resource, Value, ValueExt, is_write_only};
use eks_sandbox::{Running, Sandbox};
use fastrand::Rng;
use serde_json::json;
use terraform_provider_eks::catalog;
use terraform_provider_eks::provider::Eks;

use crate::arguments::Shape;
use crate::samples::{alternatives, configurations, evaluate_examples};

/// Tells the second process which it is, and gives it the evaluated examples.
const EXAMPLES: &str = "PLAN_EXAMPLES";
/// If this variable is set, each sample is tried in a create and in an update, and not just in one of them.
const ALL_SAMPLES: &str = "PLAN_ALL_SAMPLES";
const CHANGES_PER_VARIANT: usize = 8;

#[test]
fn a_plan_with_any_input_unknown_is_compatible_with_the_final_plan() {
    if let Ok(examples) = env::var(EXAMPLES) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        // An unoptimized AWS call needs more than a thread's usual stack.
        let thread = std::thread::Builder::new().stack_size(32 << 20);
        return thread
            .spawn(move || runtime.block_on(check_every_resource(&examples)))
            .unwrap()
            .join()
            .unwrap();
    }
    let sandbox = Sandbox::start();
    let mut command = sandbox.command(env::current_exe().unwrap());
    command
        .args(["unknowns::a_plan_with_any_input", "--no-capture"])
        .env(EXAMPLES, evaluate_examples(&sandbox));
    Running::start(&mut command).wait().unwrap().assert_contains("1 passed");
}

/// The resources of a provider that has just been configured.
async fn start_provider() -> Vec<Box<dyn Resource>> {
    let (provider, mut diagnostics) = (Eks::new(catalog), Diagnostics::default());
    provider.configure(Value::from_json(json!({})), &mut diagnostics).await;
    assert_eq!(diagnostics.errors, []);
    provider.catalog().resources
}

async fn check_every_resource(examples: &str) {
    let (resources, configurations) = (start_provider().await, configurations(examples));
    let mut faults = Vec::new();
    for resource in &resources {
        assert!(
            configurations.iter().any(|(name, _)| *name == resource.name()),
            "{} has no example",
            resource.name()
        );
    }
    for (seed, (name, config)) in (0..).zip(configurations) {
        let resource = resources.iter().find(|resource| resource.name() == name).unwrap().as_ref();
        let block = resource.schema().block;
        let shape = Shape::of_block(&block);
        let base = shape.converted(&Value::from_json(config));
        let mut subject = Subject { resource, block, shape, rng: Rng::with_seed(seed), faults: &mut faults };
        subject.check(base).await;
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

struct Subject<'a> {
    resource: &'a dyn Resource,
    block: Block,
    shape: Shape,
    rng: Rng,
    faults: &'a mut Vec<String>,
}

impl Subject<'_> {
    /// Plans `base` and its variants as a create, then applies `base` and plans them all as an update.
    async fn check(&mut self, base: Value) {
        let mut changes = Vec::new();
        for (path, shape) in self.shape.arguments() {
            let values = alternatives(self.resource.name(), &path, shape, base.at(&path));
            changes.extend(values.into_iter().map(|value| (path.clone(), value)));
        }
        self.rng.shuffle(&mut changes);
        let (for_create, for_update) = match env::var_os(ALL_SAMPLES) {
            Some(_) => (&changes[..], &changes[..]),
            None => changes.split_at(changes.len() / 2),
        };
        let compared = self.compare_variants(&Value::Null, &base, for_create).await;
        let state = self.create(&base).await;
        let compared = compared + self.compare_variants(&state, &base, for_update).await;
        let tried = for_create.len() + for_update.len();
        assert!(
            compared * 3 > tried * 2,
            "{} takes only {compared} of {tried} samples",
            self.resource.name()
        );
    }

    /// A final plan can cost a chart's dry run, so a variant has several changes. It is halved if the resource
    /// refuses it, or if a replacement would hide what the other changes do. Returns how many changes were valid.
    async fn compare_variants(&mut self, prior: &Value, base: &Value, changes: &[(String, Value)]) -> usize {
        let last = self.plan(prior, base).await.unwrap();
        let set = base.entries().map(|(name, _)| name.as_str()).filter(|name| *name != "timeouts");
        self.compare(prior, base, &last, &Vec::from_iter(set)).await;

        let (mut waiting, mut compared) = (Vec::from_iter(changes.chunks(CHANGES_PER_VARIANT)), 0);
        while let Some(variant) = waiting.pop() {
            let mut config = base.clone();
            variant.iter().for_each(|(path, value)| config.set(path, value.clone()));
            let paths = Vec::from_iter(variant.iter().map(|(path, _)| path.as_str()));
            let overlaps = |path: &&str| paths.iter().filter(|other| is_within(other, path)).count() > 1;
            let last = if paths.iter().any(overlaps) { None } else { self.plan(prior, &config).await.ok() };
            match last {
                Some(last) if last.replace.is_empty() || variant.len() == 1 => {
                    self.compare(prior, &config, &last, &paths).await;
                    compared += variant.len();
                }
                _ if variant.len() > 1 => waiting.extend(variant.chunks(variant.len().div_ceil(2))),
                _ => {}
            }
        }
        compared
    }

    async fn create(&self, config: &Value) -> Value {
        let (planned, mut diagnostics) =
            (self.plan(&Value::Null, config).await.unwrap().state, Diagnostics::default());
        let state = self
            .resource
            .apply(Value::Null, planned, config.clone(), &mut Vec::new(), &mut diagnostics)
            .await;
        assert_eq!(diagnostics.errors, [], "{}", self.resource.name());
        state
    }

    async fn plan(&self, prior: &Value, config: &Value) -> Result<Plan, Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        self.resource.validate(config, &mut diagnostics);
        if !diagnostics.errors.is_empty() {
            return Err(diagnostics);
        }
        let plan = self.resource.plan(prior.clone(), config.clone(), &mut Vec::new(), &mut diagnostics).await;
        if diagnostics.errors.is_empty() {
            return Ok(plan);
        }
        // One provider serves all plans to save look-ups, so it may take an earlier plan for a rival resource's.
        let (resources, mut diagnostics) = (start_provider().await, Diagnostics::default());
        let resource = resources.iter().find(|resource| resource.name() == self.resource.name()).unwrap();
        let plan = resource.plan(prior.clone(), config.clone(), &mut Vec::new(), &mut diagnostics).await;
        if diagnostics.errors.is_empty() { Ok(plan) } else { Err(diagnostics) }
    }

    /// Hides each input that is set within the arguments at `paths`, then a random input, then a random pair.
    async fn compare(&mut self, prior: &Value, config: &Value, last: &Plan, paths: &[&str]) {
        let inputs = self.shape.inputs(config);
        let is_chosen = |input: &&Vec<String>| {
            let path = input.join(".");
            let is_omitted = matches!(config.at(&input[..input.len() - 1].join(".")), Value::Map(_))
                && config.at(&path).is_null();
            paths.iter().any(|chosen| is_within(chosen, &path) || is_within(&path, chosen) && !is_omitted)
        };
        let mut hidden = Vec::from_iter(inputs.iter().filter(is_chosen).map(|input| vec![input]));
        hidden.extend([1, 2].map(|count| self.rng.choose_multiple(&inputs, count)));
        for inputs in hidden {
            let mut early = config.clone();
            inputs.iter().for_each(|input| hide(&mut early, input));
            let fault = match self.plan(prior, &early).await {
                Ok(first) => self.fault(&early, &first, last),
                Err(refusal) => Some(format!("only the first plan fails: {:?}", refusal.errors)),
            };
            if let Some(fault) = fault {
                let (name, action) =
                    (self.resource.name(), if prior.is_null() { "create" } else { "update" });
                self.faults
                    .push(format!("{name} {action}, {inputs:?} unknown: {fault}\n  {}", config.json()));
            }
        }
    }

    fn fault(&self, config: &Value, first: &Plan, last: &Plan) -> Option<String> {
        for (name, value) in config.entries().filter(|(name, value)| !value.is_null() && !is_write_only(name))
        {
            if first.state.at(name) != value {
                return Some(format!("{name} is not planned as it is configured"));
            }
        }
        // A replacement is planned again without a prior state, and is then the case of a create.
        if !first.replace.is_empty() {
            return None;
        }
        if !last.replace.is_empty() {
            return Some(format!("the update became a replacement for {:?}", last.replace));
        }
        self.block.attributes.iter().find_map(|(name, attribute)| {
            let (first, last) = (first.state.at(name), last.state.at(name));
            let is_set = matches!(attribute.attr_type, AttributeType::Set(_));
            (!is_compatible(first, last, is_set))
                .then(|| format!("{name} was {first:.200?}, but is now {last:.200?}"))
        })
    }
}

/// Terraform's rule in `objchange.AssertObjectCompatible`: what was unknown may become anything, and nothing else changes.
fn is_compatible(first: &Value, last: &Value, is_set: bool) -> bool {
    match (first, last) {
        (Value::Unknown, _) => true,
        (Value::List(first), Value::List(last)) if is_set => {
            last.len() <= first.len()
                && first.iter().all(|early| last.iter().any(|late| is_compatible(early, late, false)))
                && last.iter().all(|late| first.iter().any(|early| is_compatible(early, late, false)))
        }
        (Value::List(first), Value::List(last)) => {
            first.len() == last.len() && first.iter().zip(last).all(|(a, b)| is_compatible(a, b, false))
        }
        // Terraform sends an omitted key as a null.
        (Value::Map(first), Value::Map(last)) => first.keys().chain(last.keys()).all(|key| {
            let [a, b] = [first, last].map(|entries| entries.get(key).unwrap_or(&Value::Null));
            is_compatible(a, b, false)
        }),
        _ => first == last,
    }
}

/// Whether the dotted `path` is `outer` or lies below it.
fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn hide(value: &mut Value, input: &[String]) {
    match (input, value) {
        ([], value) => *value = Value::Unknown,
        ([key, rest @ ..], Value::Map(entries)) => hide(entries.entry(key.clone()).or_default(), rest),
        ([index, rest @ ..], Value::List(items)) => hide(&mut items[index.parse::<usize>().unwrap()], rest),
        _ => {}
    }
}
