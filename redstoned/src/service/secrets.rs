//! Listing, setting and removing an app's secrets. No call returns a value.

use redstone_common::Result;
use redstone_proto::v1;
use redstone_workspace::{Environment, SecretName};

use super::Service;
use crate::access::Authorized;
use crate::catalog::Project;

impl Service {
    pub async fn list_secrets(
        &self,
        project: Authorized<Project>,
        request: v1::ListSecretsRequest,
    ) -> Result<v1::SecretList> {
        let environment = Environment::published_if(request.published);
        let names = project.with_files(move |files| files.secret_names(environment)).await?;
        Ok(v1::SecretList { secrets: names.iter().map(describe).collect() })
    }

    pub async fn set_secret(
        &self,
        project: Authorized<Project>,
        request: v1::SetSecretRequest,
    ) -> Result<v1::Secret> {
        let v1::SetSecretRequest { published, name, value, .. } = request;
        let (environment, quotas) = (Environment::published_if(published), self.quotas.clone());
        let setting = project.with_files(move |files| {
            quotas.store(files.id(), || files.set_variable(environment, &name, &value))?;
            Ok(SecretName::Variable(name))
        });
        let name = setting.await?;
        if published {
            self.runtime.apps().restart(&project.id).await;
        }
        Ok(describe(&name))
    }

    pub async fn delete_secret(
        &self,
        project: Authorized<Project>,
        request: v1::DeleteSecretRequest,
    ) -> Result<v1::Secret> {
        let published = request.published;
        let environment = Environment::published_if(published);
        let removing =
            project.with_files(move |files| files.remove_secret(environment, &request.name));
        let name = removing.await?;
        if published {
            self.runtime.apps().restart(&project.id).await;
        }
        Ok(describe(&name))
    }
}

fn describe(name: &SecretName) -> v1::Secret {
    v1::Secret { name: name.as_str().into(), hosts: Vec::new(), file: name.file().is_some() }
}
