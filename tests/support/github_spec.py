"""GitHub's OpenAPI description: what a request may hold, and what a response must."""

import json
from functools import cache

from openapi_schema_validator import OAS30Validator

from support.schemas import npm_file

BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


@cache
def _spec():
    description = npm_file("@octokit/openapi", "24.0.0", "generated/api.github.com.json")
    return json.loads(description.read_bytes())


def _resolved(schema):
    while "$ref" in schema:
        schema = _spec()["components"]["schemas"][schema["$ref"].rsplit("/", 1)[1]]
    return schema


def _schema(part):
    return part.get("content", {}).get("application/json", {}).get("schema")


def _errors(schema, value):
    validator = OAS30Validator({**schema, "components": _spec()["components"]})
    return [
        f"{error.json_path}: {error.message[:200]}"
        for error in validator.iter_errors(value)
        if not (error.instance is None and _allows_null(error))
    ]


def _allows_null(error):
    """The description makes choices and references nullable in ways that the validator denies."""
    return error.schema.get("nullable") or "allOf" in error.schema_path


def request_errors(method, template, body):
    schema = _schema(_spec()["paths"][template][method.lower()].get("requestBody", {}))
    if schema is None:
        return []
    unknown = set(body) - set(_resolved(schema)["properties"])
    return _errors(schema, body) + [f"unknown field {name}" for name in unknown]


def response(method, template, body):
    """The status of success, the body with a blank for each required field, and its errors."""
    status, described = min(_spec()["paths"][template][method.lower()]["responses"].items())
    schema = _schema(described)
    if schema is None:
        return int(status), None, []
    body = _filled(schema, body)
    return int(status), body, _errors(schema, body)


def _filled(schema, value):
    schema = _resolved(schema)
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return _filled(choices[0], value)
    if isinstance(value, list):
        return [_filled(schema.get("items", {}), item) for item in value]
    if not isinstance(value, dict) or "properties" not in schema:
        return value
    fields = schema["properties"]
    blanks = {name: _blank(fields.get(name, {})) for name in schema.get("required", ())}
    return {name: _filled(fields.get(name, {}), item) for name, item in (blanks | value).items()}


def _blank(schema):
    schema = _resolved(schema)
    if schema.get("nullable"):
        return None
    return schema["enum"][0] if "enum" in schema else BLANKS[schema.get("type", "object")]
