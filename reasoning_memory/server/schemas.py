"""Turns pydantic models into the flat JSON Schemas that every client can read."""

from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

Schema = dict[str, Any]

# Limits are left out: they are checked anyway, and every byte here costs the agent context.
_KEPT = ("type", "enum", "description", "maxItems", "required")
_RARE = ("subject", "files", "topic", "supersedes", "reason")  # inherited, but not to be read first


class _Lean(GenerateJsonSchema):
    """Skips work whose result is dropped anyway. A client waits for these schemas at start-up."""

    def default_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@cache
def flat(model: type[BaseModel]) -> Schema:
    schema = model.model_json_schema(schema_generator=_Lean)
    return _flatten(schema, schema.get("$defs", {}))


def _flatten(schema: Schema, definitions: Schema) -> Schema:
    if "anyOf" in schema:  # only ever "this or null", and an option is left out, not null
        schema = schema["anyOf"][0] | {k: v for k, v in schema.items() if k != "anyOf"}
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    result = {keyword: schema[keyword] for keyword in _KEPT if keyword in schema}
    if "items" in schema:
        result["items"] = _flatten(schema["items"], definitions)
    if "properties" in schema:
        result.pop("description", None)  # a class's docstring is for developers
        required = schema.get("required", ())
        names = sorted(schema["properties"], key=lambda name: (name not in required, name in _RARE))
        result["properties"] = {n: _flatten(schema["properties"][n], definitions) for n in names}
    return result
