//! What one user's queries may take between them.

use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use datafusion::error::Result;
use datafusion::execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use limna_model::settings::UserLimits;
use limna_model::{Context, Error, ErrorKind, units};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How long a query waits for one of its user's others to end.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Allowance {
    pub(crate) base: Arc<SessionState>,
    /// Made when their first action needs it.
    pub(crate) spark: OnceLock<Arc<SessionState>>,
    limits: UserLimits,
    turns: Arc<Semaphore>,
}

impl Allowance {
    pub(crate) fn new(base: &SessionState, limits: &UserLimits) -> Result<Self> {
        let own = FairSpillPool::new(usize::try_from(limits.query_memory.0).unwrap_or(usize::MAX));
        let pool = Share { own, of_all: Arc::clone(&base.runtime_env().memory_pool) };
        let environment = RuntimeEnvBuilder::from_runtime_env(base.runtime_env()).with_memory_pool(Arc::new(pool));
        Ok(Self {
            base: Arc::new(
                SessionStateBuilder::new_from_existing(base.clone()).with_runtime_env(environment.build_arc()?).build(),
            ),
            spark: OnceLock::new(),
            limits: limits.clone(),
            turns: Arc::new(Semaphore::new(limits.concurrent_queries as usize)),
        })
    }

    pub async fn turn(&self) -> limna_model::Result<OwnedSemaphorePermit> {
        let waiting =
            tokio::time::timeout(PATIENCE.min(self.limits.query_time), Arc::clone(&self.turns).acquire_owned());
        let running = units::count(self.limits.concurrent_queries.into());
        let busy =
            format!("You are running as many queries as one user may, which is {running}. Stop one, or try again.");
        waiting.await.map_err(|_| Error::new(ErrorKind::Busy, busy))?.or_bug()
    }

    /// Runs work that counts as one query.
    pub async fn limit<T>(&self, work: impl Future<Output = T>) -> limna_model::Result<T> {
        let _turn = self.turn().await?;
        self.limit_time(work).await
    }

    pub(crate) async fn limit_time<T>(&self, work: impl Future<Output = T>) -> limna_model::Result<T> {
        tokio::select! {
            done = work => Ok(done),
            error = self.expiry() => Err(error),
        }
    }

    /// Ends once a query that starts at this call has had its time.
    pub fn expiry(&self) -> impl Future<Output = Error> + Send + use<> {
        let (time, sleep) = (self.limits.query_time, tokio::time::sleep(self.limits.query_time));
        async move {
            sleep.await;
            let time = units::duration(time.as_secs().max(1));
            let message = format!(
                "The query was stopped after {time}, which is all that one may take. Narrow it, or ask for a higher limits.queryTime."
            );
            Error::new(ErrorKind::TooLarge, message)
        }
    }
}

/// Memory counts against both.
#[derive(Debug)]
struct Share {
    own: FairSpillPool,
    of_all: Arc<dyn MemoryPool>,
}

impl Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl MemoryPool for Share {
    fn name(&self) -> &str {
        "one user's share"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.own.register(consumer);
        self.of_all.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.own.unregister(consumer);
        self.of_all.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.own.grow(reservation, additional);
        self.of_all.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.own.shrink(reservation, shrink);
        self.of_all.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        self.own.try_grow(reservation, additional)?;
        self.of_all.try_grow(reservation, additional).inspect_err(|_| self.own.shrink(reservation, additional))
    }

    fn reserved(&self) -> usize {
        self.own.reserved()
    }
}
