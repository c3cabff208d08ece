"""TLS, mutual TLS, SASL and ACLs on a real broker."""

import subprocess

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from harness import Deployment, nulog, only_error, until
from nulog_stream.demo.broker import free_port, local_broker
from nulog_stream.records.topics import ensure_topics

PASSWORD = "correct-horse-7"
JAAS = "org.apache.kafka.common.security.{} required {};"


@pytest.fixture(scope="module")
def secured(java, tmp_path_factory):
    """The broker, its listeners' addresses, and the folder of its certificates."""
    folder = tmp_path_factory.mktemp("tls")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for name, options in {
        "ca": "-addext keyUsage=keyCertSign",
        "broker": f"{leaf} -addext subjectAltName=IP:127.0.0.1",
        "client": leaf,
    }.items():
        command = f"{new} -subj /CN={name} -keyout {name}.key -out {name}.crt {options}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    keystore = folder / "broker.pem"
    keystore.write_text((folder / "broker.key").read_text() + (folder / "broker.crt").read_text())
    (folder / "password").write_text(PASSWORD + "\n")
    addresses = {name: f"127.0.0.1:{free_port()}" for name in ("SASL_SSL", "SSL")}
    sasl = "listener.name.sasl_ssl.{}.sasl.jaas.config"
    overrides = {
        "listeners": ",".join(f"{name}://{address}" for name, address in addresses.items()),
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,"
        "SASL_SSL:SASL_SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keystore,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.crt",
        "ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        sasl.format("plain"): JAAS.format(
            "plain.PlainLoginModule", f'user_nulog="{PASSWORD}" user_limited="{PASSWORD}"'
        ),
        sasl.format("scram-sha-512"): JAAS.format("scram.ScramLoginModule", ""),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:nulog;User:CN=client",
    }
    with local_broker(overrides=overrides) as broker:
        with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
            user = UserScramCredentialUpsertion("nulog", ScramMechanism.SCRAM_SHA_512, PASSWORD)
            admin.alter_user_scram_credentials([user])
        yield broker, addresses, folder


@pytest.fixture
def deployment(secured, tmp_path):
    broker, addresses, folder = secured
    env = {
        "NULOG_KAFKA__BOOTSTRAP_SERVERS": addresses["SASL_SSL"],
        "NULOG_KAFKA__TLS_CA_FILE": str(folder / "ca.crt"),
        "NULOG_KAFKA__LOGIN": "SCRAM-SHA-512",
        "NULOG_KAFKA__USERNAME": "nulog",
        "NULOG_KAFKA__PASSWORD_FILE": str(folder / "password"),
        "NULOG_KAFKA__CONNECT_SECONDS": "5",
    }
    with Deployment(broker.address, tmp_path, env=env) as made:
        yield made


def test_a_worker_its_trainer_and_the_monitor_run_over_tls_with_scram(deployment, traffic):
    lines = traffic(deployment)
    monitor = deployment.monitor()
    worker = deployment.start(retrain__enabled=True, retrain__new_lines=50)
    worker.wait_for("serving a model", 2)
    assert lines.finish() == 0
    until(lambda: monitor.status("lines") == deployment.committed())
    assert PASSWORD not in monitor.output + worker.output + worker.get("/metrics")[1]


def test_mutual_tls(deployment, secured):
    _, addresses, folder = secured
    env = {
        name: value for name, value in deployment.env.items() if "TOPICS" in name or "CA_" in name
    }
    env |= {"NULOG_KAFKA__BOOTSTRAP_SERVERS": addresses["SSL"], "NULOG_KAFKA__CONNECT_SECONDS": "3"}
    assert "kafka.tls_cert_file" in only_error(nulog("send", "-", env=env, stdin=b"hello"))
    env["NULOG_KAFKA__TLS_CERT_FILE"] = str(folder / "client.crt")
    env["NULOG_KAFKA__TLS_KEY_FILE"] = str(folder / "client.key")
    assert nulog("send", "-", env=env, stdin=b"hello").stderr.startswith(b"Sent 1 lines")
    deployment.env = env | {"NULOG_MONITOR__PORT": "0"}
    deployment.monitor().wait_for("watching")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"PASSWORD": "wrong-horse-8"}, "refused the login of nulog"),
        ({"PASSWORD": "wrong-horse-8", "LOGIN": "plain"}, "refused the login of nulog"),
        ({"TLS_CA_FILE": ""}, "cannot verify Kafka"),
    ],
)
def test_a_wrong_credential_is_named_and_never_shown(deployment, change, cause):
    env = deployment.env | {f"NULOG_KAFKA__{name}": value for name, value in change.items()}
    line = only_error(nulog("run", env=env))
    assert cause in line
    assert "horse" not in line


def test_without_rights_the_error_lists_what_is_needed_and_that_is_enough(deployment, traffic):
    deployment.env |= {"NULOG_KAFKA__LOGIN": "plain", "NULOG_KAFKA__USERNAME": "limited"}
    topics, group = deployment.topics, deployment.settings.kafka.group_id
    assert "ACLs needed" in only_error(nulog("run", env=deployment.env))
    deployment.allow("limited", "TOPIC", [topics.input], ["READ", "DESCRIBE_CONFIGS"])
    line = only_error(nulog("run", env=deployment.env))
    assert f"{topics.output} (partitions=3 " in line
    assert f"{topics.templates} (partitions=1 cleanup.policy=compact" in line

    ensure_topics(deployment.settings)
    groups = [group, f"{group}-trainer", f"{group}-monitor"]
    assert all(name in line for name in topics.own + groups)
    deployment.allow("limited", "TOPIC", topics.own, ["READ", "WRITE", "DESCRIBE_CONFIGS"])
    deployment.allow("limited", "GROUP", groups, ["READ"])
    deployment.env["NULOG_MONITOR__WINDOW_SECONDS"] = "1"
    deployment.monitor()
    lines = traffic(deployment)
    deployment.start(retrain__enabled=True, retrain__new_lines=50).wait_for("published a model")
    until(lambda: deployment.committed("-monitor"))
    deployment.settings.monitor.window_seconds = 1
    assert lines.finish() == 0
