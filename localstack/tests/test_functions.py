import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
from conftest import wait_for


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def send_hold(stack, queue, started, until, **options):
    body = json.dumps({"do": "hold", "started": str(started), "until": str(until)})
    stack.client("sqs").send_message(QueueUrl=stack.outputs[queue], MessageBody=body, **options)


def test_a_variable_that_points_at_opt_finds_the_layer(stack):
    assert stack.invoke("read", variable="GREETING") == "from the layer\n"


def test_a_parameter_arrives_as_written(stack):
    assert stack.invoke("env", name="SETTING") == "a b=c"


def test_a_crash_and_a_time_out_are_errors_and_the_next_invocation_works(stack, tmp_path):
    assert stack.invoke("crash", "hasty")["errorType"] == "Runtime.ExitError"
    held = stack.invoke("hold", "hasty", started=str(tmp_path / "started"), until=str(tmp_path / "never"))
    assert held["errorType"] == "Sandbox.Timedout"
    assert stack.invoke("allocate", "hasty", mib=0) == 0


def test_children_end_with_their_function(stack):
    pids = stack.invoke("spawn", mib=1)
    os.kill(pids["parent"], signal.SIGKILL)
    wait_for(lambda: has_ended(pids["child"]) and not psutil.pid_exists(pids["parent"]))


def test_a_functions_memory_is_told_apart_from_its_childrens(stack):
    before = stack.server.get("/_stowage/functions")["probe"]
    stack.invoke("allocate", mib=120)
    stack.invoke("spawn", mib=300)
    usage = stack.server.get("/_stowage/functions")["probe"]
    assert 120 < usage["peak_memory_mib"] < 300 < usage["children_peak_memory_mib"] < 400
    assert usage["invocations"] >= before["invocations"] + 2
    assert usage["cpu_seconds"] > before["cpu_seconds"]
    assert usage["memory_size_mib"] == 256


def test_invocations_at_once_each_get_their_own_answer(stack):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: stack.invoke("allocate", mib=n % 3), range(60)))
    assert answers == [n % 3 << 20 for n in range(60)]


def test_a_blocked_batch_does_not_hold_up_its_queue(stack, tmp_path):
    send_hold(stack, "queue", tmp_path / "first", tmp_path / "second")
    wait_for((tmp_path / "first").exists)
    send_hold(stack, "queue", tmp_path / "second", tmp_path / "first")
    wait_for((tmp_path / "second").exists)


def test_a_blocked_fifo_batch_holds_up_its_own_group_only(stack, tmp_path):
    for name, group in [("first", "a"), ("second", "a"), ("other", "b")]:
        send_hold(stack, "ordered", tmp_path / name, tmp_path / "go", MessageGroupId=group)
    wait_for(lambda: (tmp_path / "first").exists() and (tmp_path / "other").exists())
    assert not (tmp_path / "second").exists()
    (tmp_path / "go").touch()
    wait_for((tmp_path / "second").exists)


def test_a_transactions_write_reaches_the_streams_function_and_its_log(stack):
    put = {"TableName": "probe-records", "Item": {"pk": {"S": "streamed"}}}
    stack.client("dynamodb").transact_write_items(TransactItems=[{"Put": put}])
    log = stack.server.state / "logs/probe.log"
    wait_for(lambda: log.exists() and "streamed" in log.read_text())


def test_new_code_is_deployed_without_losing_data(stack):
    stack.client("s3").put_object(Bucket="probe", Key="kept", Body=b"kept")
    stack.write_function("hasty", prelude="export EDITION=2")
    stack.deploy()
    assert stack.invoke("env", "hasty", name="EDITION") == "2"
    assert stack.client("s3").get_object(Bucket="probe", Key="kept")["Body"].read() == b"kept"


def test_everything_listens_on_loopback_only(stack):
    stack.invoke("allocate", mib=0)
    listening = [
        connection.laddr
        for process in stack.server.processes()
        for connection in process.net_connections("inet")
        if not connection.raddr
    ]
    assert len(listening) >= 3, "the gateway, dynoxide and a function's runtime API"
    assert {address.ip for address in listening} == {"127.0.0.1"}
