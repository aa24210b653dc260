mod column_lineage;
mod databases;
mod drafts;
mod encryption;
mod evolution;
mod exactly_once;
mod formats;
mod histories;
mod history_model;
mod kills;
pub mod kit;
mod modes;
mod partition_values;
mod past_runs;
mod phases;
mod python_code;
mod quality;
mod real_data;
mod rebuilds;
mod runs;
mod schedules;
mod sdlb_project;
mod spark_sql;
mod transformers;
pub mod web;
mod writes;

use crate::support::{Ran, TestLake};

impl TestLake {
    pub fn configure(&self, hocon: &str) {
        self.write("config/pipeline.conf", hocon);
    }

    /// `limna run`, which must succeed.
    #[track_caller]
    pub fn succeed(&self, arguments: &[&str]) -> Ran {
        let ran = self.run(&[&["run"], arguments].concat());
        assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
        ran
    }

    /// `limna run`, which must fail. Gives what it said.
    #[track_caller]
    pub fn fail(&self, arguments: &[&str]) -> String {
        let ran = self.run(&[&["run"], arguments].concat());
        assert_eq!(ran.status, 1, "{}{}", ran.stdout, ran.stderr);
        ran.stderr
    }
}
