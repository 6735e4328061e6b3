"""Hooks for schemathesis."""

import schemathesis

schemathesis.serializer.alias("application/offset+octet-stream", "application/octet-stream")


@schemathesis.hook
def before_call(_context, case, _kwargs):
    # LocalStack's gateway itself answers 500 to this header without a boundary, and never calls the function.
    if case.headers.get("Content-Type") == "multipart/form-data":
        case.headers["Content-Type"] += "; boundary=x"
