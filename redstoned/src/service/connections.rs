//! The hosts that an app may call, and the answers to what it and the agent ask for.

use redstone_common::target::Target;
use redstone_common::{Result, request_id};
use redstone_proto::v1;
use redstone_runtime::{Connection, ConnectionState, SecretRequest};
use redstone_workspace::Environment;

use super::Service;
use crate::access::{Action, Authorized};
use crate::catalog::Project;
use crate::wire;

impl Service {
    pub async fn list_connections(
        &self,
        project: Authorized<Project>,
        _: v1::ListConnectionsRequest,
    ) -> Result<v1::ConnectionList> {
        let connections = self.runtime.connections();
        let (all, problem) = connections.list(&project.id).await?;
        let requests = connections.secret_requests(&project.id).await?;
        Ok(v1::ConnectionList {
            connections: self.describe_connections(&project, all).await?,
            secret_requests: requests.into_iter().map(describe_request).collect(),
            problem: problem
                .map(|it| format!("no app can make a call now: {it}"))
                .unwrap_or_default(),
        })
    }

    pub async fn add_connection(
        &self,
        project: Authorized<Project>,
        request: v1::AddConnectionRequest,
    ) -> Result<v1::Connection> {
        let (runtime, id, host) =
            (self.runtime.clone(), project.id.clone(), Target::typed(&request.host)?);
        let approving =
            async move { runtime.connections().approve(&id, &host, request.agent).await };
        let approved = request_id::to_the_end(approving).await?;
        Ok(self.describe_connections(&project, vec![approved]).await?.remove(0))
    }

    pub async fn remove_connection(
        &self,
        project: Authorized<Project>,
        request: v1::RemoveConnectionRequest,
    ) -> Result<v1::Connection> {
        let (runtime, id, host) =
            (self.runtime.clone(), project.id.clone(), Target::typed(&request.host)?);
        let removing = async move { runtime.connections().remove(&id, &host).await };
        let before = request_id::to_the_end(removing).await?;
        let state = if before.state == ConnectionState::Requested { "declined" } else { "removed" };
        let described = self.describe_connections(&project, vec![before]).await?.remove(0);
        Ok(v1::Connection { state: state.into(), ..described })
    }

    pub async fn decline_secret(
        &self,
        project: Authorized<Project>,
        request: v1::DeclineSecretRequest,
    ) -> Result<v1::SecretRequest> {
        let declined = self.runtime.connections().decline_secret(&project.id, &request.name);
        declined.await.map(describe_request)
    }

    async fn describe_connections(
        &self,
        project: &Authorized<Project>,
        all: Vec<Connection>,
    ) -> Result<Vec<v1::Connection>> {
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let bindings = project.with_files(|files| {
            Ok([
                files.secret_bindings(Environment::Preview)?,
                files.secret_bindings(Environment::Published)?,
            ])
        });
        let bindings =
            if project.may(Action::ListSecrets) { bindings.await? } else { Default::default() };
        let describe = |it: Connection| {
            let [secrets, published_secrets] = bindings.each_ref().map(|all| {
                let bound = all.iter().filter(|(_, binding)| binding.hosts.contains(&it.host));
                bound.map(|(name, _)| name.as_str().to_owned()).collect()
            });
            v1::Connection {
                state: it.state.as_str().into(),
                allowed: self.runtime.connections().is_allowed(&it.host),
                agent: it.agent,
                reason: it.reason.unwrap_or_default(),
                calls: it.calls as u64,
                refusals: it.refusals as u64,
                called_at: it.called_at.map(wire::time).unwrap_or_default(),
                problem: it.problem,
                refused_at: it.refused_at.map(wire::time).unwrap_or_default(),
                secrets,
                published_secrets,
                host: it.host,
            }
        };
        Ok(all.into_iter().map(describe).collect())
    }
}

fn describe_request(SecretRequest { name, reason, host }: SecretRequest) -> v1::SecretRequest {
    v1::SecretRequest { name, reason, host: host.unwrap_or_default() }
}
