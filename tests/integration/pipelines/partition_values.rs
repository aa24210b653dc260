//! Which partitions a run works on, and how they pass down the graph.

use super::kit::{
    LAST_STATES, action, assert_error, assert_tables, declare, filled, folder, has_commits, mode, select, table,
};
use crate::support::{TestLake, assert_mentions};

const DAILY: &str = "partitions = [day]";

/// Each of the partitions of `src` has one row.
fn lake_with_partitions(partitions: &[(&str, u32)]) -> TestLake {
    let lake = TestLake::new();
    for (partition, n) in partitions {
        lake.write(&format!("files/src/{partition}/a.csv"), format!("n\n{n}\n"));
    }
    lake
}

#[test]
fn the_partitions_that_an_output_lacks_are_taken_lowest_first_and_pass_down_the_graph() {
    let lake = lake_with_partitions(&[("day=d3", 3), ("day=d1", 1), ("day=d2", 2)]);
    let appending = format!("{DAILY}, saveMode = Append");
    declare(
        &lake,
        &[
            folder("Csv", "src", DAILY),
            filled("src", "daily", DAILY, &mode("PartitionDiff", "nbOfPartitionValuesPerRun = 2")),
            filled("daily", "follower", &appending, ""),
            filled("follower", "last_days", "", ""),
            filled("daily", "all_days", "", &mode("ProcessAll", "")),
        ],
    );
    lake.succeed(&[]);
    assert_tables(&lake, &[("n FROM daily", "1; 2")]);

    lake.write("files/src/day=d1/a.csv", "n\n10\n");
    lake.succeed(&[]);
    lake.succeed(&[]);
    assert_tables(
        &lake,
        &[
            ("n FROM daily", "1; 2; 3"),
            ("n FROM follower", "1; 2; 3"),
            ("n FROM last_days", "3"),
            ("n FROM all_days", "1; 2; 3"),
            (LAST_STATES, "to-daily skipped; to-follower skipped; to-last_days skipped; to-all_days skipped"),
            (
                "action FROM system.action_runs WHERE partition_values LIKE '%d3%' AND action LIKE '%follower'",
                "to-follower",
            ),
        ],
    );

    // Values that are given take the mode's place.
    lake.succeed(&["--partition-values", "day=d1"]);
    assert_tables(&lake, &[("n FROM daily", "10; 2; 3"), ("n FROM follower", "1; 10; 2; 3")]);
}

#[test]
fn a_partition_difference_can_be_narrowed_chosen_from_and_refused() {
    let lake = lake_with_partitions(&[("day=d1/port=a", 1), ("day=d2/port=a", 2)]);
    let parted = "partitions = [day, port]";
    let differing = |id: &str, settings: &str| filled("src", id, parted, &mode("PartitionDiff", settings));
    let cautious =
        r#"failConditions = [{ expression = "size(selectedPartitionValues) > 2", description = "Too far behind" }]"#;
    declare(
        &lake,
        &[
            folder("Csv", "src", parted),
            differing("by_both", ""),
            differing("by_day", "partitionColNb = 1"),
            differing("newest", r#"selectExpression = "slice(selectedPartitionValues, -1, 1)""#),
            differing("cautious", cautious),
            filled("src", "staged", parted, &mode("PartitionDiff", "alternativeOutputId = archived")),
            filled("staged", "archived", parted, &select("select * from staged where day > 'd1'")),
        ],
    );
    lake.succeed(&[]);
    for (partition, n) in [("day=d1/port=a", 10), ("day=d1/port=b", 3), ("day=d3/port=a", 4), ("day=d4/port=a", 5)] {
        lake.write(&format!("files/src/{partition}/a.csv"), format!("n\n{n}\n"));
    }

    assert_error(&lake.fail(&["--feed-sel", "ids:to-cautious"]), &["to-cautious", "Too far behind"]);
    lake.succeed(&["--feed-sel", "ids:.*,-ids:to-cautious"]);
    assert_tables(
        &lake,
        &[
            ("n FROM by_both", "1; 2; 3; 4; 5"),
            ("n FROM by_day", "1; 2; 4; 5"),
            ("n FROM newest", "2; 5"),
            ("n FROM cautious", "1; 2"),
            ("n FROM staged", "10; 2; 3; 4; 5"),
        ],
    );
}

#[test]
fn given_values_cut_each_input_in_the_columns_that_it_is_partitioned_by() {
    let lake =
        lake_with_partitions(&[("day=d1/port=a", 1), ("day=d1/port=b", 2), ("day=d2/port=b", 3), ("day=d3/port=a", 4)]);
    for id in ["tides", "lookup"] {
        for day in ["d1", "d2", "d3"] {
            lake.write(&format!("files/{id}/day={day}/a.csv"), format!("n\n{id}-{day}\n"));
        }
    }
    let query = select("select n from src union all select n from tides union all select n from lookup");
    let settings = "inputIds = [src, tides, lookup], outputIds = [seen], inputIdsToIgnoreFilter = [lookup]";
    declare(
        &lake,
        &[
            folder("Csv", "src", "partitions = [day, port]"),
            folder("Csv", "tides", DAILY),
            folder("Csv", "lookup", DAILY),
            table("seen", ""),
            action("CustomDataFrame", "gather", &format!("{query}{settings}")),
        ],
    );
    lake.succeed(&["--multi-partition-values", "day=d1,port=a;day=d2,port=b"]);
    assert_tables(&lake, &[("n FROM seen", "1; 3; tides-d1; tides-d2; lookup-d1; lookup-d2; lookup-d3")]);
}

#[test]
fn a_run_fails_without_the_partition_values_or_the_partitions_that_are_expected() {
    let lake = lake_with_partitions(&[("day=d1", 1)]);
    let expecting = format!("{DAILY}, expectedPartitionsCondition = \"elements['day'] < 'd5'\"");
    declare(
        &lake,
        &[folder("Csv", "src", &expecting), filled("src", "daily", DAILY, &mode("FailIfNoPartitionValues", ""))],
    );

    assert_error(&lake.fail(&[]), &["to-daily", "partition"]);
    assert_mentions(&lake.fail(&["--partition-values", "day=d1,d2"]), &["src", "d2"]);
    assert!(!has_commits(&lake, "daily"));
    lake.succeed(&["--partition-values", "day=d1,d7"]);
    assert_tables(&lake, &[("day, n FROM daily", "d1 1")]);
}
