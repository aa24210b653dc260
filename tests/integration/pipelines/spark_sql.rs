//! The SQL of actions gives the values that Spark gives.

use serde_json::Value;

use super::kit::{assert_error, assert_tables, csv, declare, filled, select};
use crate::support::TestLake;

/// Each line has an expression, and its value in JSON.
const EXPRESSIONS: &str = r#"
    3 / 2 => 1.5
    7 div 2 => 3
    -7 % 3 => -1
    pmod(-10, 3) => 2
    '2' + 1 => 3
    '10' > 9 => true
    1 == 1 => true
    !(1 = 2) => true
    null <=> null => true
    1 <=> null => false
    "some text" => "some text"
    "shipName" => "Aurora"
    `SHIPNAME` => "Aurora"
    `call sign` => "LA1"
    round(2.5, 0) => 3
    ceil(-0.1) => 0
    floor(-0.1) => -1
    pow(2, 3) => 8
    greatest(10, 9, null, 4) => 10
    cast(1.9 as int) => 1
    cast('10' as long) => 10
    cast(12 as string) => "12"
    try_cast('ten' as int) => null
    if(1 < 2, 'a', 'b') => "a"
    nvl(cast(null as int), 2) => 2
    nvl2(null, 2, 1) => 1
    isnull(1) => false
    isnotnull(1) => true
    concat('Spark', 'SQL') => "SparkSQL"
    concat('Spark', cast(null as string)) => null
    concat_ws('/', 'foo', null, 'bar') => "foo/bar"
    substring('Spark SQL', 5) => "k SQL"
    substring('Spark SQL', -3) => "SQL"
    substr('Spark SQL', 5, 1) => "k"
    substring_index('www.apache.org', '.', 2) => "www.apache"
    instr('SparkSQL', 'SQL') => 6
    locate('bar', 'foobarbar') => 4
    length('Spark SQL ') => 10
    lpad('hi', 5, '??') => "???hi"
    initcap('sPark sql') => "Spark Sql"
    translate('AaBbCc', 'abc', '123') => "A1B2C3"
    format_string('Hello World %d %s', 100, 'days') => "Hello World 100 days"
    split('oneAtwoBthreeC', '[ABC]') => ["one", "two", "three", ""]
    split('oneAtwoBthreeC', '[ABC]', 2) => ["one", "twoBthreeC"]
    split('a.b', '\\.')[0] => "a"
    regexp_extract('100-200', '(\\d+)-(\\d+)', 1) => "100"
    regexp_extract('none', '([0-9]+)', 1) => ""
    regexp_replace('100-200', '(\\d+)', 'num') => "num-num"
    'Spark' rlike '^S.a' => true
    get_json_object('{"a":"b"}', '$.a') => "b"
    get_json_object('{"a":[{"b":1}]}', '$.a[0].b') => "1"
    md5('Spark') => "8cde774d6f7333752ed72cacddb05126"
    sha2('Spark', 256) => "529bc3b07127ecb7e53a4dcf1991d9152c24537d919178022b2c42657f79a26b"
    crc32('Spark') => 1557323817
    base64('Spark SQL') => "U3BhcmsgU1FM"
    hex(17) => "11"
    array(10, 20, 30)[0] => 10
    element_at(array(1, 2, 3), 2) => 2
    size(array('b', 'd', 'c', 'a')) => 4
    array_contains(array(1, 2, 3), 2) => true
    array_join(array('hello', 'world'), ' ') => "hello world"
    slice(array(1, 2, 3, 4), -2, 2) => [3, 4]
    sort_array(array('b', 'd', 'a')) => ["a", "b", "d"]
    map('a', 1, 'b', 2)['b'] => 2
    named_struct('a', 1, 'b', 2) => {"a": 1, "b": 2}
    date_format('2016-04-08', 'y') => "2016"
    date_format(timestamp '2016-04-08 15:04:05.678', 'dd.MM.yy hh:mm:ss.SSS a') => "08.04.16 03:04:05.678 PM"
    date_format(date '2016-04-08', 'EEE, d MMMM') => "Fri, 8 April"
    date_format(timestamp '2016-04-08 15:04:05', "yyyy-MM-dd'T'HH") => "2016-04-08T15"
    from_unixtime(0) => "1970-01-01 00:00:00"
    from_unixtime(86400, 'yyyy/MM/dd') => "1970/01/02"
    date_format(from_unixtime(1630200800), 'yyyyMMdd') => "20210829"
    unix_timestamp('2016-04-08', 'yyyy-MM-dd') => 1460073600
    unix_timestamp('1970-01-01 00:01:00') => 60
    to_timestamp('2016-12-31 00:12:00') => "2016-12-31T00:12:00Z"
    to_timestamp('31.12.2016', 'dd.MM.yyyy') => "2016-12-31T00:00:00Z"
    to_timestamp('9999-12-31 00:00:00') > current_timestamp => true
    to_date('2009-07-30 04:17:52') => "2009-07-30"
    to_date('20161231', 'yyyyMMdd') => "2016-12-31"
    cast(timestamp '2016-04-08 15:04:05' as string) => "2016-04-08 15:04:05"
    year('2016-07-30') => 2016
    quarter('2016-08-31') => 3
    month('2016-07-30') => 7
    weekofyear('2008-02-20') => 8
    dayofyear('2016-04-09') => 100
    dayofmonth('2009-07-30') => 30
    dayofweek('2009-07-30') => 5
    weekday('2009-07-30') => 3
    hour('2009-07-30 12:58:59') => 12
    minute('2009-07-30 12:58:59') => 58
    second('2009-07-30 12:58:59') => 59
    date_add('2016-07-30', 1) => "2016-07-31"
    date_sub('2016-07-30', 1) => "2016-07-29"
    datediff('2009-07-31', '2009-07-30') => 1
    add_months('2016-08-31', 1) => "2016-09-30"
    last_day('2009-01-12') => "2009-01-31"
    trunc('2009-02-12', 'MM') => "2009-02-01"
    date_trunc('YEAR', '2015-03-05T09:32:05.359') => "2015-01-01T00:00:00Z"
    timestamp '2016-04-08 00:00:00' + interval 2 hours => "2016-04-08T02:00:00Z"
    date '2016-04-08' + interval 2 hours => "2016-04-08T02:00:00Z"
    date_trunc('hour', timestamp '1969-12-31 23:30:00') => "1969-12-31T23:00:00Z"
    date_trunc('week', timestamp '2016-04-08 15:04:05') => "2016-04-04T00:00:00Z"
    date_trunc('day', timestamp '9999-12-31 15:04:05') => "9999-12-31T00:00:00Z"
    months_between('1997-02-28 10:30:00', '1996-10-30') => 3.94959677
    timestampdiff(hour, timestamp '2016-04-08 00:00:00', timestamp '2016-04-08 02:59:00') => 2
    to_date('31.12.99', 'dd.MM.yy') => "2099-12-31"
    regexp_replace('ab', '(a)(b)', '$2x$1') => "bxa"
    ltrim('  a ') => "a "
    left('Spark SQL', 3) => "Spa"
    left('Spark SQL', -1) => ""
    right('Spark SQL', 3) => "SQL"
    startswith('Spark SQL', 'Spark') => true
    try_divide(3, 0) => null
    array_remove(array(1, 2, 3, 2), 2) => [1, 3]
    array_position(array(3, 2, 1), 1) => 3
    array_position(array(3, 2, 1), 9) => 0
    sequence(1, 4) => [1, 2, 3, 4]
    transform(array(1, 2), x -> x + 1) => [2, 3]
    filter(array(1, 2, 3), x -> x % 2 == 1) => [1, 3]
    element_at(map('x', 'a', 'y', 'b'), 'y') => "b"
    map(1, 'a', 2, 'b')[2] => "b"
    to_json(named_struct('a', 1, 'b', 2)) => "{\"a\":1,\"b\":2}"
    from_json('{"a":1, "b":0.8}', 'a INT, b DOUBLE') => {"a": 1, "b": 0.8}
"#;

/// Init reports one error for each action, so small ones tell more in one go.
const EXPRESSIONS_IN_AN_ACTION: usize = 4;

/// Numbers agree whatever their type. A decimal is text in JSON.
fn agrees(found: &Value, expected: &Value) -> bool {
    let number = found.as_f64().or_else(|| found.as_str()?.parse().ok());
    if expected.is_number() { number == expected.as_f64() } else { found == expected }
}

#[test]
fn expressions_have_the_values_that_spark_gives() {
    let cases: Vec<(&str, &str)> =
        EXPRESSIONS.trim().lines().map(|line| line.trim().rsplit_once(" => ").unwrap()).collect();
    let columns: Vec<String> =
        cases.iter().enumerate().map(|(index, (expression, _))| format!("{expression} as c{index}")).collect();
    let (mut parts, mut tables) = (vec![csv("src", "shipName string, `call sign` string")], Vec::new());
    for (index, chunk) in columns.chunks(EXPRESSIONS_IN_AN_ACTION).enumerate() {
        let id = format!("part{index}");
        parts.push(filled("src", &id, "", &select(&format!("select\n{}\nfrom src", chunk.join(",\n")))));
        tables.push(id);
    }
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "shipName,call sign\nAurora,LA1\n");
    declare(&lake, &parts);
    lake.succeed(&[]);

    let found = lake.sql(&format!("SELECT * FROM {}", tables.join(", ")));
    let mut misses = Vec::new();
    for (index, (expression, expected)) in cases.into_iter().enumerate() {
        let value = found[0].get(format!("c{index}")).unwrap();
        if !agrees(value, &serde_json::from_str::<Value>(expected).unwrap()) {
            misses.push(format!("{expression} gives {value}, not {expected}"));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn queries_explode_aggregate_and_rank_as_in_spark() {
    let cases = [
        ("select k, tag from src lateral view explode(split(tags, ' ')) t as tag", "k, tag", "1 a; 1 b; 2 c"),
        (
            "select k, tag from src lateral view outer explode(split(tags, ' ')) t as tag",
            "k, tag",
            "1 a; 1 b; 2 c; 3 null",
        ),
        ("select explode(array(10, 20)) as x from src where k = 1", "x", "10; 20"),
        ("select max_by(k, n) a, min_by(k, n) b, count_if(n > 7) c, avg(n) d from src", "a, b, c, d", "2 3 2 15.0"),
        ("select first(tags) a, last(tags) b from src where k = 2", "a, b", "c c"),
        ("select size(collect_list(tags)) a, size(collect_set(k % 2)) b from src", "a, b", "2 2"),
        ("select k, row_number() over (order by tags) r from src", "k, r", "3 1; 1 2; 2 3"),
        ("select k from src order by tags desc limit 1", "k", "2"),
        ("select s.k from src s left anti join src o on s.k = o.k + 1", "k", "1"),
        ("with big as (select * from src where N > 7) select sum(n) Total from big", "total", "40"),
        ("select sum(cast(n as string)) x from src", "x", "45.0"),
        ("select k from src a full join (select k + 1 k from src) b using (k)", "k", "1; 2; 3; 4"),
        ("select * from (select k from src) a right join (select 9 k) b using (k)", "k", "9"),
        ("select k, sum(n) s from src group by k with rollup", "k, s", "1 10; 2 30; 3 5; null 45"),
        (
            "select k, unix_timestamp(date_trunc('hour', timestamp_seconds(n * 360 - 3600))) s from src",
            "k, s",
            "1 0; 2 7200; 3 -3600",
        ),
        ("select k from src minus select 2", "k", "1; 3"),
        ("select count(distinct k % 2, tags) c from src", "c", "2"),
        ("select count(distinct id) c from (select monotonically_increasing_id() id from src)", "c", "3"),
    ];
    let (mut parts, mut checks) = (vec![csv("src", "k int, n int, tags string")], Vec::new());
    for (index, (query, columns, lines)) in cases.into_iter().enumerate() {
        parts.push(filled("src", &format!("case{index}"), "", &select(query)));
        checks.push((format!("{columns} FROM case{index}"), lines));
    }
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "k,n,tags\n1,10,a b\n2,30,c\n3,5,\n");
    declare(&lake, &parts);
    lake.succeed(&[]);
    assert_tables(&lake, &checks);
}

#[test]
fn what_would_give_another_answer_than_sparks_is_refused() {
    let cases = [
        ("select k from src except all select 1", "ALL"),
        ("select k from src tablesample (10 percent)", "TABLESAMPLE"),
        ("select * from src pivot (sum(k) for k in (1, 2))", "PIVOT"),
        ("select explode(array(1, 2)) a, explode(array(3, 4)) b", "one explode"),
        ("select json_tuple('{}', 'a')", "get_json_object"),
    ];
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "k\n1\n");
    let steps =
        cases.iter().enumerate().map(|(index, case)| filled("src", &format!("case{index}"), "", &select(case.0)));
    declare(&lake, &steps.chain([csv("src", "k int")]).collect::<Vec<_>>());
    let stderr = lake.fail(&[]);
    for (index, (_, part)) in cases.iter().enumerate() {
        assert_error(&stderr, &[&format!("to-case{index}"), part]);
    }
}

#[test]
fn a_cast_that_fails_is_an_error_unless_casts_are_lenient() {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "depth\n12\ndeep\n");
    let pipeline =
        csv("src", "depth string") + &filled("src", "depths", "", &select("select cast(depth as int) n from src"));
    lake.configure(&pipeline);
    assert_error(&lake.fail(&[]), &["to-depths", "deep"]);

    lake.configure(&format!("{pipeline}global.sparkOptions {{ \"spark.sql.ansi.enabled\" = false }}"));
    lake.succeed(&[]);
    assert_tables(&lake, &[("n FROM depths", "12; null")]);
}
