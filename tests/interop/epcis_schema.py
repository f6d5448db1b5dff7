"""Validates EPCIS documents against a JSON Schema, with format checks on.

Usage: epcis_schema.py SCHEMA FILE. FILE holds one or more documents, one after another.
"""

import json
import sys
from pathlib import Path

from jsonschema import Draft7Validator

formats = Draft7Validator.FORMAT_CHECKER
# jsonschema skips a format without a word when the package that checks it is missing.
assert {"uri", "date-time"} <= set(formats.checkers), "format checks are off"

schema, text = (Path(name).read_text(encoding="utf-8") for name in sys.argv[1:])
validator = Draft7Validator(json.loads(schema), format_checker=formats)
assert text.strip(), "there is no document"
while text := text.lstrip():
    document, end = json.JSONDecoder().raw_decode(text)
    validator.validate(document)
    text = text[end:]
