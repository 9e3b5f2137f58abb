//! The arguments that limit and adjust node repair.

use eks_parts::nodes::managed_group::{RepairOverride, RepairRules};

use crate::schema::{Between, Draft, Problems, Stored, arguments, check_name, choice, text};

arguments! {
    pub struct RepairRuleArguments {
        /// Repairs stop while more nodes than this are unhealthy.
        max_unhealthy: Option<Between<1, 10_000>>,
        /// The same as a percentage of the nodes. Conflicts with `max_unhealthy`.
        max_unhealthy_percent: Option<Between<1, 100>>,
        /// How many nodes are repaired at a time.
        max_parallel: Option<Between<1, 10_000>>,
        /// The same as a percentage of the unhealthy nodes. Conflicts with `max_parallel`.
        max_parallel_percent: Option<Between<1, 100>>,
        /// Other actions or delays for particular findings of the node monitoring agent.
        overrides: Vec<Override>,
    }
    rules: RepairRuleArguments::rules
}

arguments! {
    pub struct Override {
        /// The node condition, such as `AcceleratedHardwareReady`.
        condition: Finding,
        /// The reason that the agent reports, such as `NvidiaXID13Error`.
        reason: Finding,
        /// How many minutes to wait before the action.
        wait_minutes: Between<1, 10_000>,
        /// What EKS does: `Replace`, `Reboot` or `NoAction`.
        action: RepairAction,
    }
}

choice! {
    pub enum RepairAction {
        Replace = "Replace",
        Reboot = "Reboot",
        NoAction = "NoAction",
    }
}

text! {
    pub struct Finding = |name| check_name(name, 1..=128, "-_");
}

impl RepairRuleArguments {
    fn rules(rules: &Draft<Self>, problems: &mut Problems) {
        if let (Some(Some(_)), Some(Some(_))) = (rules.max_unhealthy, rules.max_unhealthy_percent) {
            problems.refuse("max_unhealthy_percent", "conflicts with max_unhealthy; keep one of them");
        }
        if let (Some(Some(_)), Some(Some(_))) = (rules.max_parallel, rules.max_parallel_percent) {
            problems.refuse("max_parallel_percent", "conflicts with max_parallel; keep one of them");
        }
    }

    /// `None` if no rule is set.
    pub fn wanted(&self) -> Option<RepairRules> {
        let overrides = self.overrides.iter().map(|it| RepairOverride {
            condition: it.condition.to_string(),
            reason: it.reason.to_string(),
            wait_minutes: it.wait_minutes.0,
            action: it.action.to_string(),
        });
        let rules = RepairRules {
            max_unhealthy: self.max_unhealthy.map(|it| it.0),
            max_unhealthy_percent: self.max_unhealthy_percent.map(|it| it.0),
            max_parallel: self.max_parallel.map(|it| it.0),
            max_parallel_percent: self.max_parallel_percent.map(|it| it.0),
            overrides: overrides.collect(),
        };
        (rules != RepairRules::default()).then_some(rules)
    }

    pub fn describing(rules: RepairRules) -> Stored<Self> {
        let RepairRules {
            max_unhealthy,
            max_unhealthy_percent,
            max_parallel,
            max_parallel_percent,
            overrides,
        } = rules;
        let overrides = overrides.into_iter().map(|it| Stored::<Override> {
            condition: Some(it.condition),
            reason: Some(it.reason),
            wait_minutes: Some(it.wait_minutes),
            action: Some(it.action),
        });
        let overrides = Some(overrides.collect());
        Stored::<Self> { max_unhealthy, max_unhealthy_percent, max_parallel, max_parallel_percent, overrides }
    }
}
