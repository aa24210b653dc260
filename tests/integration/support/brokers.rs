//! A throwaway Mosquitto, driven by its own clients, and librdkafka's mock of a Kafka cluster.

use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use tempfile::TempDir;

use super::{PATIENCE, free_port};

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// It takes only TLS and a password, and keeps its sessions over a restart.
pub struct Mosquitto {
    home: TempDir,
    port: u16,
    password: String,
    server: Option<Child>,
}

impl Mosquitto {
    pub fn new() -> Self {
        let (home, port, password) = (tempfile::tempdir().unwrap(), free_port(), format!("p{}", fastrand::u64(..)));
        let mut broker = Self { home, port, password, server: None };
        let mut certificate = Command::new("openssl");
        certificate.args([
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-days",
            "2",
        ]);
        certificate.args([
            "-subj",
            "/CN=localhost",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-keyout",
            "key.pem",
            "-out",
            "ca.pem",
        ]);
        run(certificate.current_dir(broker.home.path()));
        run(Command::new("mosquitto_passwd")
            .args(["-c", "-b", "passwords", "limna", &broker.password])
            .current_dir(broker.home.path()));
        let home = broker.home.path().display();
        let settings = format!(
            "listener {port} 127.0.0.1\ncertfile {home}/ca.pem\nkeyfile {home}/key.pem\npassword_file {home}/passwords\n\
             persistence true\npersistence_location {home}/\nmax_queued_messages 100000\nset_tcp_nodelay true\n"
        );
        std::fs::write(broker.path("broker.conf"), settings).unwrap();
        // Started by root, it becomes a user of its own.
        for (name, mode) in [("", 0o777), ("key.pem", 0o644), ("passwords", 0o644)] {
            std::fs::set_permissions(broker.path(name), std::fs::Permissions::from_mode(mode)).unwrap();
        }
        broker.start();
        broker
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn start(&mut self) {
        let program =
            Some("/usr/sbin/mosquitto").filter(|own| std::path::Path::new(own).exists()).unwrap_or("mosquitto");
        self.server =
            Some(Command::new(program).arg("-c").arg(self.path("broker.conf")).stderr(Stdio::null()).spawn().unwrap());
        let start = Instant::now();
        while TcpStream::connect(("127.0.0.1", self.port)).is_err() {
            assert!(start.elapsed() < PATIENCE, "Mosquitto did not start");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            run(Command::new("sh").arg("-c").arg(format!("kill {}", server.id())));
            server.wait().unwrap();
        }
    }

    /// Configuration that declares it as the connection `broker`.
    pub fn connection(&self, password: Option<&str>) -> String {
        let (port, password, ca_file) = (self.port, password.unwrap_or(&self.password), self.path("ca.pem"));
        format!(
            "connections.broker {{ type = MqttConnection, url = \"mqtts://127.0.0.1:{port}\", caFile = {ca_file:?}
                 authMode {{ type = BasicAuthMode, user = limna, password = {password} }} }}\n"
        )
    }

    fn client(&self, program: &str, topic: &str) -> Command {
        let mut command = Command::new(program);
        command.args([
            "-h",
            "127.0.0.1",
            "-p",
            &self.port.to_string(),
            "-u",
            "limna",
            "-P",
            &self.password,
            "-q",
            "1",
            "-t",
            topic,
        ]);
        command.arg("--cafile").arg(self.path("ca.pem"));
        command
    }

    /// Each line is a message.
    pub fn publish(&self, topic: &str, lines: &str) {
        std::fs::write(self.path("lines"), lines).unwrap();
        run(self.client("mosquitto_pub", topic).arg("-l").stdin(std::fs::File::open(self.path("lines")).unwrap()));
    }

    /// From now on the broker keeps the topic's messages for [`Self::take`].
    pub fn keep(&self, topic: &str) {
        run(self.client("mosquitto_sub", topic).args(["-c", "-i", "test", "-E"]));
    }

    pub fn take(&self, topic: &str, count: usize) -> Vec<String> {
        let options = ["-c", "-i", "test", "-C", &count.to_string(), "-W", &PATIENCE.as_secs().to_string()];
        run(self.client("mosquitto_sub", topic).args(options)).lines().map(str::to_owned).collect()
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        self.stop();
    }
}

const EVERY_CLIENTS_REQUESTS: [RDKafkaApiKey; 4] =
    [RDKafkaApiKey::ApiVersion, RDKafkaApiKey::Metadata, RDKafkaApiKey::Fetch, RDKafkaApiKey::Produce];

pub struct Kafka {
    pub cluster: MockCluster<'static, DefaultProducerContext>,
}

impl Kafka {
    pub fn with_topics(topics: &[(&str, i32)]) -> Self {
        let cluster = MockCluster::new(1).unwrap();
        topics.iter().for_each(|(name, partitions)| cluster.create_topic(name, *partitions, 1).unwrap());
        Self { cluster }
    }

    /// Configuration that declares it as the connection `broker`.
    pub fn connection(&self) -> String {
        format!("connections.broker {{ type = KafkaConnection, brokers = \"{}\" }}\n", self.cluster.bootstrap_servers())
    }

    /// Ends each connection at its next request.
    ///
    /// The mock's `broker_down` binds its port anew, and aborts if a child that another test is starting still holds it.
    pub fn go_down(&self) {
        for request in EVERY_CLIENTS_REQUESTS {
            self.cluster.request_errors(request, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR__TRANSPORT; 10_000]);
        }
    }

    pub fn come_up(&self) {
        EVERY_CLIENTS_REQUESTS.into_iter().for_each(|request| self.cluster.clear_request_errors(request));
    }

    fn config(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.cluster.bootstrap_servers()).to_owned()
    }

    /// Each line is a message, and they go to the partitions in turn.
    pub fn publish(&self, topic: &str, partitions: i32, lines: &str, packing: &str) {
        let producer: BaseProducer = self.config().set("compression.codec", packing).create().unwrap();
        for (line, number) in lines.lines().zip(0..) {
            producer.send(BaseRecord::<(), str>::to(topic).partition(number % partitions).payload(line)).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
    }

    /// The first messages of partition 0, each with its key.
    pub fn take(&self, topic: &str, count: usize) -> Vec<(String, String)> {
        let consumer: BaseConsumer = self.config().set("group.id", "test").create().unwrap();
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_offset(topic, 0, Offset::Beginning).unwrap();
        consumer.assign(&partitions).unwrap();
        let text = |bytes: Option<&[u8]>| String::from_utf8(bytes.unwrap_or_default().to_vec()).unwrap();
        let next =
            |_| consumer.poll(PATIENCE).unwrap().map(|message| (text(message.key()), text(message.payload()))).unwrap();
        (0..count).map(next).collect()
    }
}
