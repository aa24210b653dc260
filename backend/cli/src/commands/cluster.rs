use anyhow::Result;
use limna_cluster::{WorkerOptions, run_scheduler, run_worker};

use crate::arguments::cluster::{Cluster, Worker};
use crate::output::print;

pub(super) async fn run(command: Cluster) -> Result<()> {
    match command {
        Cluster::Scheduler { listen, advertise } => {
            let stop = limna_server::stop_signal();
            let is_ready = |address| drop(print(format!("Scheduling on {address}\n")));
            tokio::select! {
                () = stop => Ok(()),
                outcome = run_scheduler(&listen, advertise, is_ready) => Ok(outcome?),
            }
        }
        Cluster::Worker(Worker { scheduler, listen, advertise, cores, memory, scratch, lake }) => {
            let (cores, memory_bytes) = (cores.map(usize::from), memory.map(|own| u64::from(own) << 20));
            let options = WorkerOptions { scheduler, listen, advertise, cores, memory_bytes, scratch };
            let is_ready = |address: &str| drop(print(format!("Working on {address}\n")));
            Ok(run_worker(options, limna_udal::shared_data(&lake.folder())?, is_ready).await?)
        }
    }
}
