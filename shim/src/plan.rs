//! What this sandbox is to do.

use std::cell::{Cell, RefCell};

use redstone_frameworks::{Framework, Launch, Operation, PackageManager, Step, steps};
use tokio::sync::Notify;

/// A [`Launch`], looked up in the framework table.
pub struct Plan {
    pub launch: Launch,
    pub operation: Operation,
    pub manager: PackageManager,
    pub framework: &'static Framework,
    pub steps: Vec<Step>,
    /// Rung when the job's files have come.
    pub begun: Notify,
    /// Set once an install's bridge to the egress door listens.
    pub proxy_port: Cell<Option<u16>>,
    /// The owner's, as the files door last gave them.
    pub variables: RefCell<Vec<(String, String)>>,
    /// Set once PostgreSQL's port listens.
    pub database_variables: RefCell<Vec<(&'static str, String)>>,
}

impl Plan {
    pub fn parse(argument: &str) -> Option<Self> {
        let launch: Launch = serde_json::from_str(argument).ok()?;
        let operation = launch.operation.try_into().ok()?;
        let manager = launch.package_manager.try_into().ok()?;
        let framework = Framework::by_id(&launch.framework)?;
        let steps = steps(framework, manager, operation)?;
        let (begun, proxy_port, variables, database_variables) = Default::default();
        Some(Self {
            launch,
            operation,
            manager,
            framework,
            steps,
            begun,
            proxy_port,
            variables,
            database_variables,
        })
    }
}
