import pytest
import requests

OK = (200, None)


def add(stack, **rule):
    reply = requests.post(f"{stack.server.url}/_stowage/faults", json=rule)
    assert reply.status_code == 201, reply.text
    return f"/_stowage/faults/{reply.json()['id']}"


def put_object(stack, key):
    return stack.call("s3", "put_object", Bucket="probe", Key=key, Body="content")


def is_stored(stack, key):
    return stack.client("s3").list_objects_v2(Bucket="probe", Prefix=key)["KeyCount"] == 1


def test_a_fault_before_stops_only_matching_calls_and_only_so_many_times(stack):
    fault = add(stack, service="s3", operation="PutObject", containing="open/a b", times=2, status=503, code="SlowDown")
    assert put_object(stack, "open/other") == OK
    assert [put_object(stack, "open/a b") for _ in range(2)] == [(503, "SlowDown")] * 2
    assert not is_stored(stack, "open/a b")
    assert put_object(stack, "open/a b") == OK
    assert stack.server.get(fault) == {"hits": 2}


def test_a_fault_after_lets_the_call_take_effect(stack):
    add(stack, service="dynamodb", containing="open-late", times=1, when="after", status=500, code="Lost")
    key = {"pk": {"S": "open-late"}}
    assert stack.call("dynamodb", "put_item", TableName="probe-records", Item=key) == (500, "Lost")
    assert stack.client("dynamodb").get_item(TableName="probe-records", Key=key)["Item"] == key


def test_an_object_whose_read_failed_after_can_still_be_written(stack):
    assert put_object(stack, "open/read") == OK
    add(stack, service="s3", operation="GetObject", containing="open/read", when="after", status=500, code="Lost")
    assert stack.call("s3", "get_object", Bucket="probe", Key="open/read") == (500, "Lost")
    assert put_object(stack, "open/read") == OK


def test_a_lasting_fault_spares_other_callers_and_ends_when_deleted(stack):
    fault = add(stack, service="s3", containing="open/lasting", status=500, code="InternalError")
    assert [put_object(stack, "open/lasting") for _ in range(3)] == [(500, "InternalError")] * 3
    stack.client("s3").put_object(Bucket="probe", Key="open/lasting")
    assert requests.delete(stack.server.url + fault).json() == {"hits": 3}
    assert put_object(stack, "open/lasting") == OK
    assert requests.get(stack.server.url + fault).status_code == 404


def test_a_rule_without_an_error_counts_calls_and_uses_of_presigned_urls(stack):
    mine, others = (add(stack, service="s3", function=name, containing="open/counted") for name in ("probe", "hasty"))
    assert put_object(stack, "open/counted") == OK
    url = stack.invoke("presign", operation="get_object", parameters={"Bucket": "probe", "Key": "open/counted"})
    assert requests.get(url).text == "content"
    assert (stack.server.get(mine), stack.server.get(others)) == ({"hits": 2}, {"hits": 0})


@pytest.mark.parametrize(
    ("rule", "named"),
    [
        ({"service": "s4"}, "s4"),
        ({"service": "s3", "operation": "GetObjekt"}, "GetObjekt"),
        ({"service": "s3", "function": "nobody"}, "nobody"),
        ({"service": "s3", "contains": "x"}, "contains"),
        ({"service": "s3", "status": 500}, "code"),
    ],
)
def test_a_rule_that_could_not_work_is_refused(stack, rule, named):
    reply = requests.post(f"{stack.server.url}/_stowage/faults", json=rule)
    assert reply.status_code == 400
    assert named in reply.json()["error"]
