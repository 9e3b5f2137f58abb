//! The gRPC service: each call decodes, asks the provider, and encodes.

use std::sync::Arc;

use futures::StreamExt;
use futures::channel::mpsc;
use futures::stream::{self, BoxStream};
use tf_provider::schema::Schema;
use tonic::{Request, Response, Status};

use crate::proto::action_event::{Event, Progress};
use crate::proto::{self, DynamicValue, Empty};
use crate::shape::Shape;
use crate::typed::{Typed, Types, bytes, guarded, stored};
use crate::{
    Action, AttributePath, Function, ImportTarget, Listing, Plan, Provider, Query, Resource, Value, ValueExt,
    codec, diagnostic, wire,
};

type Reply<T> = Result<Response<T>, Status>;
type Events<T> = BoxStream<'static, Result<T, Status>>;

pub struct Service {
    provider: Typed<dyn Provider>,
    resources: Types<dyn Resource>,
    identity: Schema,
    identity_shape: Shape,
    list_resources: Types<dyn Listing>,
    actions: Types<dyn Action>,
    functions: Types<dyn Function>,
    data_sources: Types<dyn Query>,
    ephemeral_resources: Types<dyn Query>,
}

impl Service {
    pub fn new(provider: Box<dyn Provider>) -> Self {
        let catalog = provider.catalog();
        Self {
            resources: Types::new(catalog.resources),
            identity_shape: Shape::of_block(&catalog.identity.block),
            identity: catalog.identity,
            list_resources: Types::new(catalog.list_resources),
            actions: Types::new(catalog.actions),
            functions: Types::new(catalog.functions),
            data_sources: Types::new(catalog.data_sources),
            ephemeral_resources: Types::new(catalog.ephemeral_resources),
            provider: Typed::new(provider),
        }
    }

    pub async fn shut_down(&self) {
        self.provider.handler.shut_down().await;
    }

    fn identity(&self, resource: &Typed<dyn Resource>, state: &Value) -> Option<proto::Identity> {
        let identity = Some(resource.handler.identity(state)).filter(|identity| !identity.is_null())?;
        Some(proto::Identity {
            value: Some(DynamicValue { msgpack: self.identity_shape.encode(&identity, &[]) }),
        })
    }
}

#[tonic::async_trait]
impl proto::provider_server::Provider for Service {
    async fn get_provider_schema(&self, _: Request<Empty>) -> Reply<proto::SchemaReply> {
        Ok(Response::new(proto::SchemaReply {
            provider: Some(wire::schema(self.provider.schema())),
            resources: self.resources.schemas(),
            data_sources: self.data_sources.schemas(),
            ephemeral_resources: self.ephemeral_resources.schemas(),
            list_resources: self.list_resources.schemas(),
            actions: (self.actions.schemas().into_iter())
                .map(|(name, schema)| (name, proto::ActionSchema { schema: Some(schema) }))
                .collect(),
            functions: self.functions.signatures(),
            capabilities: Some(proto::schema_reply::Capabilities {
                plans_destroy: true,
                schema_call_optional: true,
                moves_state: true,
            }),
        }))
    }

    async fn get_resource_identity_schemas(&self, _: Request<Empty>) -> Reply<proto::IdentitySchemasReply> {
        let schema = wire::identity_schema(&self.identity);
        let schemas = self.resources.0.keys().map(|name| ((*name).to_owned(), schema.clone())).collect();
        Ok(Response::new(proto::IdentitySchemasReply { schemas }))
    }

    async fn get_functions(&self, _: Request<Empty>) -> Reply<proto::FunctionsReply> {
        Ok(Response::new(proto::FunctionsReply { functions: self.functions.signatures() }))
    }

    async fn call_function(&self, request: Request<proto::CallRequest>) -> Reply<proto::CallReply> {
        let proto::CallRequest { name, arguments } = request.into_inner();
        Ok(Response::new(self.functions.get(&name)?.call(arguments).await))
    }

    async fn validate_provider_config(
        &self,
        request: Request<proto::ValidateProviderRequest>,
    ) -> Reply<proto::ValidateProviderReply> {
        let diagnostics = self.provider.validate(&request.get_ref().config, true).await;
        Ok(Response::new(proto::ValidateProviderReply { diagnostics }))
    }

    async fn configure_provider(
        &self,
        request: Request<proto::ConfigureRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        let (_, diagnostics) = guarded(async |diagnostics| {
            let config = self.provider.decode(&request.get_ref().config)?;
            self.provider.handler.configure(config, diagnostics).await;
            Ok(())
        })
        .await;
        Ok(Response::new(proto::DiagnosticsReply { diagnostics }))
    }

    async fn stop_provider(&self, _: Request<Empty>) -> Reply<Empty> {
        self.provider.handler.stop();
        Ok(Response::new(Empty {}))
    }

    async fn validate_resource_config(
        &self,
        request: Request<proto::ValidateRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        let request = request.into_inner();
        let write_only_allowed = request.capabilities.is_some_and(|client| client.write_only_allowed);
        let diagnostics =
            self.resources.get(&request.type_name)?.validate(&request.config, write_only_allowed).await;
        Ok(Response::new(proto::DiagnosticsReply { diagnostics }))
    }

    async fn upgrade_resource_state(
        &self,
        request: Request<proto::UpgradeRequest>,
    ) -> Reply<proto::StateReply> {
        let request = request.into_inner();
        let resource = self.resources.get(&request.type_name)?;
        let (state, diagnostics) = guarded(async |_| resource.upgrade(&request)).await;
        Ok(Response::new(proto::StateReply { state, diagnostics }))
    }

    async fn read_resource(&self, request: Request<proto::ReadRequest>) -> Reply<proto::ReadReply> {
        let request = request.into_inner();
        let resource = self.resources.get(&request.type_name)?;
        let mut private = request.private.clone();
        let (state, diagnostics) = guarded(async |diagnostics| {
            Ok(resource.handler.read(resource.decode(&request.state)?, &mut private, diagnostics).await)
        })
        .await;
        let identity = state.as_ref().and_then(|state| self.identity(resource, state));
        let state = state.and_then(|state| resource.encode(&state, &[&request.state])).or(request.state);
        Ok(Response::new(proto::ReadReply { state, diagnostics, private, identity }))
    }

    async fn plan_resource_change(&self, request: Request<proto::PlanRequest>) -> Reply<proto::PlanReply> {
        let request = request.into_inner();
        let resource = self.resources.get(&request.type_name)?;
        let mut private = request.private.clone();
        let (plan, diagnostics) = guarded(async |diagnostics| {
            let (prior, config) = (resource.decode(&request.prior)?, resource.decode(&request.config)?);
            if config.is_null() {
                resource.handler.plan_destroy(prior, diagnostics).await;
                return Ok(Plan::default());
            }
            Ok(resource.handler.plan(prior, config, &mut private, diagnostics).await)
        })
        .await;
        let plan = plan.unwrap_or_default();
        let requires_replace = plan.replace.into_iter().map(wire::path).collect();
        Ok(Response::new(proto::PlanReply {
            planned: resource.encode(&plan.state, &[&request.config]),
            identity: self.identity(resource, &plan.state),
            requires_replace,
            private,
            diagnostics,
        }))
    }

    async fn apply_resource_change(&self, request: Request<proto::ApplyRequest>) -> Reply<proto::ApplyReply> {
        let request = request.into_inner();
        let resource = self.resources.get(&request.type_name)?;
        let mut private = resource.handler.private_after_failure(&request.private);
        let (state, diagnostics) = guarded(async |diagnostics| {
            let (prior, planned) = (resource.decode(&request.prior)?, resource.decode(&request.planned)?);
            let config = resource.decode(&request.config)?;
            let mut kept = request.private.clone();
            let state = resource.handler.apply(prior, planned, config, &mut kept, diagnostics).await;
            if diagnostics.errors.is_empty() {
                private = kept;
            }
            Ok(state)
        })
        .await;
        let identity = state.as_ref().and_then(|state| self.identity(resource, state));
        let state = state.and_then(|state| resource.encode(&state, &[&request.planned, &request.prior]));
        let state = state.or(request.prior);
        Ok(Response::new(proto::ApplyReply { state, private, diagnostics, identity }))
    }

    async fn import_resource_state(
        &self,
        request: Request<proto::ImportRequest>,
    ) -> Reply<proto::ImportReply> {
        let proto::ImportRequest { type_name, id, identity } = request.into_inner();
        let resource = self.resources.get(&type_name)?;
        let (state, diagnostics) = guarded(async |diagnostics| {
            let given = identity.as_ref().map(|identity| self.identity_shape.decode(bytes(&identity.value)));
            let given = given.transpose()?.filter(|identity| !identity.is_null());
            let target = given.map_or(ImportTarget::Id(&id), ImportTarget::Identity);
            Ok(resource.handler.import(target, diagnostics).await)
        })
        .await;
        // The refresh that follows completes the identity.
        let imported = state.filter(|state| !state.is_null()).map(|state| proto::import_reply::Imported {
            type_name,
            state: resource.encode(&state, &[]),
            identity,
        });
        Ok(Response::new(proto::ImportReply { resources: imported.into_iter().collect(), diagnostics }))
    }

    async fn move_resource_state(&self, request: Request<proto::MoveRequest>) -> Reply<proto::StateReply> {
        let proto::MoveRequest { source_type_name, source_state, type_name } = request.into_inner();
        let resource = self.resources.get(&type_name)?;
        let (state, diagnostics) = guarded(async |diagnostics| {
            Ok(resource.handler.move_from(
                &source_type_name,
                &codec::from_json(stored(&source_state))?,
                diagnostics,
            ))
        })
        .await;
        Ok(Response::new(proto::StateReply {
            state: resource.encode(&state.unwrap_or_default(), &[]),
            diagnostics,
        }))
    }

    async fn validate_data_resource_config(
        &self,
        request: Request<proto::ValueRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        self.data_sources.validate(request.into_inner()).await
    }

    async fn read_data_source(&self, request: Request<proto::ValueRequest>) -> Reply<proto::StateReply> {
        let request = request.into_inner();
        let (state, diagnostics) = self.data_sources.get(&request.type_name)?.read(&request.value).await;
        Ok(Response::new(proto::StateReply { state, diagnostics }))
    }

    async fn validate_ephemeral_resource_config(
        &self,
        request: Request<proto::ValueRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        self.ephemeral_resources.validate(request.into_inner()).await
    }

    async fn open_ephemeral_resource(
        &self,
        request: Request<proto::ValueRequest>,
    ) -> Reply<proto::OpenReply> {
        let request = request.into_inner();
        let (result, diagnostics) =
            self.ephemeral_resources.get(&request.type_name)?.read(&request.value).await;
        Ok(Response::new(proto::OpenReply { result, diagnostics }))
    }

    async fn close_ephemeral_resource(&self, _: Request<Empty>) -> Reply<Empty> {
        Ok(Response::new(Empty {}))
    }

    async fn validate_list_resource_config(
        &self,
        request: Request<proto::ValueRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        self.list_resources.validate(request.into_inner()).await
    }

    type ListResourceStream = Events<proto::ListEvent>;

    async fn list_resource(&self, request: Request<proto::ListRequest>) -> Reply<Self::ListResourceStream> {
        let proto::ListRequest { type_name, config, includes_state, limit } = request.into_inner();
        let (listing, resource) = (self.list_resources.get(&type_name)?, self.resources.get(&type_name)?);
        let (found, diagnostics) = guarded(async |diagnostics| {
            let found = listing.handler.list(listing.decode(&config)?, diagnostics).await;
            if usize::try_from(limit).is_ok_and(|limit| found.len() > limit) {
                let summary = format!("only {limit} of {} {type_name} are listed", found.len());
                diagnostics.add_warning(diagnostic(
                    summary,
                    "Raise `limit` in the list block.",
                    AttributePath::root(),
                ));
            }
            Ok(found)
        })
        .await;
        let results = found.into_iter().flatten().map(|(display_name, state)| proto::ListEvent {
            identity: self.identity(resource, &state),
            display_name,
            state: includes_state.then(|| resource.encode(&state, &[])).flatten(),
            diagnostics: Vec::new(),
        });
        // Terraform stops reading at its limit, so the diagnostics come first.
        let first = (!diagnostics.is_empty()).then(|| proto::ListEvent { diagnostics, ..Default::default() });
        Ok(Response::new(stream::iter(Vec::from_iter(first.into_iter().chain(results))).map(Ok).boxed()))
    }

    async fn validate_action_config(
        &self,
        request: Request<proto::ValueRequest>,
    ) -> Reply<proto::DiagnosticsReply> {
        self.actions.validate(request.into_inner()).await
    }

    async fn plan_action(&self, request: Request<proto::ValueRequest>) -> Reply<proto::DiagnosticsReply> {
        let request = request.into_inner();
        let action = self.actions.get(&request.type_name)?;
        let (_, diagnostics) = guarded(async |diagnostics| {
            action.handler.plan(action.decode(&request.value)?, diagnostics).await;
            Ok(())
        })
        .await;
        Ok(Response::new(proto::DiagnosticsReply { diagnostics }))
    }

    type InvokeActionStream = Events<proto::ActionEvent>;

    async fn invoke_action(&self, request: Request<proto::ValueRequest>) -> Reply<Self::InvokeActionStream> {
        let request = request.into_inner();
        let (action, (events, received)) = (self.actions.get(&request.type_name)?.clone(), mpsc::unbounded());
        let progress = events.clone();
        let announce = Arc::new(move |message: &str| {
            drop(progress.unbounded_send(Event::Progress(Progress { message: message.to_owned() })));
        });
        tokio::spawn(async move {
            let (_, diagnostics) = guarded(async |diagnostics| {
                action.handler.invoke(action.decode(&request.value)?, announce, diagnostics).await;
                Ok(())
            })
            .await;
            drop(events.unbounded_send(Event::Completed(proto::DiagnosticsReply { diagnostics })));
            events.close_channel();
        });
        Ok(Response::new(received.map(|event| Ok(proto::ActionEvent { event: Some(event) })).boxed()))
    }
}
