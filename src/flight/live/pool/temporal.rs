//! The only module that knows Temporal. An attempt is one workflow of one activity, never retried.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowStartError};
use temporalio_client::tonic::{self, IntoRequest};
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, NamespacedClient, RetryPolicy,
    WorkflowIdReusePolicy, WorkflowStartOptions,
};
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_common::protos::temporal::api::enums::v1::TaskQueueType;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeTaskQueueRequest;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{
    ActivityOptions, Runtime, Worker, WorkerOptions, WorkflowContext, WorkflowResult,
};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::order::Beat;
use super::pool_worker::PoolWorker;
use crate::base::text;
use crate::flight::live::runner::Controls;
use crate::{Error, Result};

/// For one call that does not wait for a leg.
const CALL: Duration = Duration::from_secs(10);
/// The least and the most time between a worker's heartbeats. Temporal's cloud bills each one, and a
/// leg that has been cancelled hears of it only in reply to one.
const BEAT: Duration = Duration::from_secs(1);
const LONGEST_BEAT: Duration = Duration::from_secs(15);

#[workflow]
#[derive(Default)]
pub struct ContrailLeg;

#[workflow_methods]
impl ContrailLeg {
    #[run]
    pub async fn run(
        ctx: &mut WorkflowContext<Self>,
        input: (String, u64),
    ) -> WorkflowResult<String> {
        /// The leg's own timeout is the worker's to keep.
        const NEVER: Duration = Duration::from_secs(365 * 86_400);
        let (job, lost_after_secs) = input;
        let options = ActivityOptions::with_start_to_close_timeout(NEVER)
            .heartbeat_timeout(Duration::from_secs(lost_after_secs))
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .build();
        Ok(ctx.execute_activity(Legs::fly, job, options).await?)
    }
}

pub struct Legs(PoolWorker);

#[activities]
impl Legs {
    #[activity]
    pub async fn fly(
        self: Arc<Self>,
        ctx: ActivityContext,
        job: String,
    ) -> Result<String, ActivityError> {
        let controls = Arc::<Controls>::default();
        let stop = &controls.stop;
        let beat = watch::Sender::new(Beat { worker: self.0.name.clone(), quiet_secs: None });
        let lost_after = ctx.info().heartbeat_timeout.unwrap_or_default();
        let (period, mut news) = ((lost_after / 4).clamp(BEAT, LONGEST_BEAT), beat.subscribe());
        let heartbeats = async {
            loop {
                let latest = beat.borrow().clone();
                let _ = ctx.record_heartbeat(latest).await;
                tokio::select! {
                    () = tokio::time::sleep(period) => {}
                    _ = news.changed() => {}
                    () = ctx.cancelled(), if !*stop.borrow() => stop.send_modify(|stop| *stop = true),
                }
            }
        };
        tokio::select! {
            parcel = self.0.fly(&job, Arc::clone(&controls), &beat) => Ok(parcel),
            never = heartbeats => never,
        }
    }
}

pub struct Server {
    client: Client,
    address: String,
    pub api_key: Option<String>,
}

impl Server {
    /// The namespace, TLS and the API key come from Temporal's own variables and file.
    pub async fn connect(address: &str) -> Result<Self> {
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::input(format!("Temporal's settings cannot be used: {cause}"))
                .hint("check the TEMPORAL_ variables and temporal.toml")
        };
        let mut profile =
            load_client_config_profile(LoadClientConfigProfileOptions::default(), None)
                .map_err(|it| unusable(&it))?;
        profile.address = Some(address.into());
        let (namespace, api_key) =
            (profile.namespace.clone().unwrap_or("default".into()), profile.api_key.clone());
        let options = ConnectionOptions::try_from(profile).map_err(|it| unusable(&it))?;
        let connection = within(address, Connection::connect(options)).await?;
        let client = Client::new(connection, ClientOptions::new(namespace).build())
            .map_err(|it| unusable(&it))?;
        Ok(Self { client, address: address.into(), api_key })
    }

    /// Starts the execution with this id, unless there is or has been one.
    pub async fn start(
        &self,
        id: &str,
        queue: &str,
        job: String,
        lost_after_secs: u64,
    ) -> Result<()> {
        let options = WorkflowStartOptions::new(queue, id)
            .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate)
            .build();
        let started = async {
            match self
                .client
                .start_workflow(ContrailLeg::run, (job, lost_after_secs), options)
                .await
            {
                Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(()),
                Err(cause) => Err(cause),
            }
        };
        within(&self.address, started).await
    }

    /// Waits for an execution's end. `None` if that came with no result, as when its worker was lost.
    pub async fn result(&self, id: &str) -> Result<Option<String>> {
        match self
            .client
            .get_workflow_handle::<ContrailLeg>(id)
            .get_result(Default::default())
            .await
        {
            Ok(parcel) => Ok(Some(parcel)),
            Err(WorkflowGetResultError::Rpc(status)) if status.code() != tonic::Code::NotFound => {
                Err(unreachable(&self.address, &status))
            }
            Err(_) => Ok(None),
        }
    }

    /// Ends an execution, and gives its result if it had one already.
    pub async fn cancel(&self, id: &str) -> Result<Option<String>> {
        let handle = self.client.get_workflow_handle::<ContrailLeg>(id);
        let _ = within(&self.address, handle.terminate(Default::default())).await;
        within(&self.address, self.result(id)).await
    }

    /// What the worker of the attempt `id` said in its last heartbeat.
    pub async fn beat(&self, id: &str) -> Option<Beat> {
        let handle = self.client.get_workflow_handle::<ContrailLeg>(id);
        let described = within(&self.address, handle.describe(Default::default())).await.ok()?;
        let details = described.raw().pending_activities.first()?.heartbeat_details.as_ref()?;
        serde_json::from_slice(&details.payloads.first()?.data).ok()
    }

    pub async fn is_polled(&self, queue: &str) -> Result<bool> {
        /// A poll lasts a minute, and the server remembers one for five.
        const RECENT: Duration = Duration::from_secs(75);
        // A worker whose slots are full stops asking for activities, but never for workflow tasks.
        let request = DescribeTaskQueueRequest {
            namespace: self.client.namespace(),
            task_queue: Some(TaskQueue { name: queue.into(), ..TaskQueue::default() }),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..DescribeTaskQueueRequest::default()
        };
        let mut service = self.client.connection().workflow_service();
        let pollers = within(&self.address, service.describe_task_queue(request.into_request()))
            .await?
            .into_inner()
            .pollers;
        let mut times = pollers
            .into_iter()
            .filter_map(|poller| SystemTime::try_from(poller.last_access_time?).ok());
        Ok(times.any(|time| time.elapsed().unwrap_or_default() < RECENT))
    }

    /// Takes legs from a queue until a signal asks it to stop, which also stops those that it has.
    pub async fn serve(self, queue: &str, jobs: usize, hand: PoolWorker) -> Result<()> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::failed(format!("the worker failed: {cause}")).hint("start it again")
        };
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(slots(jobs))
            .workflow_task_slot_supplier(slots(16))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1))
            .build();
        let options = WorkerOptions::new(queue)
            .register_activities(Legs(hand))
            .register_workflow::<ContrailLeg>()
            .map_err(|it| failed(&it))?;
        // With no cache, a workflow is not tied to a worker that may be gone.
        let options = options
            .tuner(tuner)
            .max_cached_workflows(0)
            .max_heartbeat_throttle_interval(BEAT)
            .graceful_shutdown_period(Duration::ZERO);
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(|it| failed(&it))?;
        let mut worker =
            Worker::new(&runtime, self.client, options.build()).map_err(|it| failed(&it))?;
        let (shut_down, mut terminate) =
            (worker.shutdown_handle(), signal(SignalKind::terminate()).map_err(|it| failed(&it))?);
        let signalled = async {
            tokio::select! {
                _ = tokio::signal::ctrl_c() => shut_down(),
                _ = terminate.recv() => shut_down(),
            }
            std::future::pending().await
        };
        tokio::select! {
            ended = worker.run() => ended.map_err(|it| failed(&it)),
            never = signalled => never,
        }
    }
}

async fn within<T, E: std::fmt::Display>(
    address: &str,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let answered = tokio::time::timeout(CALL, call)
        .await
        .map_err(|_| unreachable(address, &"it did not answer"))?;
    answered.map_err(|cause| unreachable(address, &cause))
}

fn unreachable(address: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::failed(format!(
        "cannot reach Temporal at {address}: {}",
        text::clip(&text::one_line(&cause.to_string()), 300)
    ))
    .hint("check the address, the namespace and the key, and that the server runs; then resume")
}
