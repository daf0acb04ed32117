//! Secret variables, and how the published app's secrets stay apart from the preview's.

use redstone_common::Code;
use redstone_common::ids::ProjectId;
use redstone_workspace::Environment::{Preview, Published};
use redstone_workspace::{Environment, Limits, Project, SECRET_VALUE_BYTES};

use crate::support::*;

fn assignments(project: &Project, environment: Environment) -> Vec<String> {
    let variables = project.variables(environment).unwrap().into_iter();
    variables.map(|(name, value)| format!("{name}={value}")).collect()
}

#[test]
fn each_environment_has_its_own_secrets_and_a_copy_overwrites_none() {
    let home = Home::new();
    let project = home.project(&[(".env", "FILE=in-a-file")]);
    project.set_variable(Preview, "KEY", "preview-key").unwrap();
    project.set_variable(Preview, "API", "https://user:password@api.test").unwrap();
    project.set_variable(Published, "KEY", "published-key").unwrap();
    assert_eq!(project.published_secret_files().unwrap(), []);
    assert_eq!(project.copy_secrets_to_published().unwrap(), 2);
    project.remove_secret(Preview, ".env").unwrap();
    project.set_variable(Preview, "API", "https://other.test").unwrap();

    let project = home.restart(&project, Limits::default());
    assert_eq!(assignments(&project, Preview), ["API=https://other.test", "KEY=preview-key"]);
    let published = ["API=https://user:password@api.test", "KEY=published-key"];
    assert_eq!(assignments(&project, Published), published);
    assert_eq!(project.secret_files().unwrap(), []);
    assert_eq!(
        project.published_secret_files().unwrap(),
        [(path(".env"), "FILE=in-a-file".into())]
    );
    let hidden = project.secret_values().unwrap();
    for value in ["preview-key", "published-key", "password", "in-a-file"] {
        assert!(hidden.contains(&value.into()), "{value}");
    }
    let placeholders = project.placeholder_variables().unwrap().into_iter().map(|(_, value)| value);
    assert_eq!(Vec::from_iter(placeholders), ["https://placeholder.invalid", "placeholder"]);

    let fork = home.workspaces.fork(project.id(), &ProjectId::random()).unwrap();
    assert_eq!(assignments(&fork, Preview), assignments(&project, Preview));
    assert_eq!(fork.secret_names(Published).unwrap(), []);
}

#[test]
fn a_refused_variable_changes_and_stores_nothing() {
    let home = Home::new();
    let project = home.project(&[]);
    let value = |number: usize| format!("{number:<SECRET_VALUE_BYTES$}");
    for number in 0..16 {
        project.set_variable(Preview, &format!("V{number}"), &value(number)).unwrap();
    }
    let before = project.variables(Preview).unwrap();
    assert_refused(project.set_variable(Preview, "MORE", "x"), Code::LimitExceeded, "512 KiB");
    assert_refused(
        project.set_variable(Preview, "V0", &(value(0) + "x")),
        Code::LimitExceeded,
        "32 KiB",
    );
    assert_refused(project.set_variable(Preview, "V0", ""), Code::InvalidArgument, "empty");
    assert_refused(project.set_variable(Preview, "PORT", "1"), Code::InvalidArgument, "itself");
    assert_refused(project.remove_secret(Published, "V0"), Code::NotFound, "no secret");
    assert_eq!(project.variables(Preview).unwrap(), before);
    assert_eq!(home.on_disk(&project, "../.redstone/secrets").read_dir().unwrap().count(), 16);
    assert_eq!(project.disk_usage().unwrap().project_bytes, 512 << 10);
}
