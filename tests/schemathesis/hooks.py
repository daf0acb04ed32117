"""Points most generated requests at things that exist, so that they get past NOT_FOUND."""

import json
import os
import zlib

import schemathesis

# Values by the name of their parameter or field, and for some operations values of their own.
SETUP = json.loads(os.environ["SCHEMA_TEST"])
ANSWERS = open("answers.txt", "a", buffering=1)


def with_real_values(fields, real, out_of_four, salt):
    if not isinstance(fields, dict):
        return
    for name, value in fields.items():
        # By the value and not by chance, so that a failure can be replayed.
        lot = zlib.crc32(ascii((name, value, salt)).encode()) % 4
        if name in real and isinstance(value, str) and lot < out_of_four:
            fields[name] = real[name]


@schemathesis.hook
def before_call(_, case, kwargs):
    operation = case.operation.definition.raw["operationId"]
    real = SETUP["values"] | SETUP["spare"].get(operation, {})
    with_real_values(case.path_parameters, real, 3, (case.query, case.body))
    with_real_values(case.query, real, 2, None)
    with_real_values(case.body, real, 2, None)
    # schemathesis also takes values from earlier answers, and must not end its own run with them.
    for name, value in (case.path_parameters or {}).items():
        if operation in SETUP["spare"] and value in SETUP["needed"]:
            case.path_parameters[name] = real[name]
    # Such a stream has the same events, and never ends.
    if "true" in str((case.query or {}).get("follow")).lower():
        case.query["follow"] = "false"


@schemathesis.hook
def after_call(_, case, response):
    print(case.operation.definition.raw["operationId"], response.status_code, file=ANSWERS)
