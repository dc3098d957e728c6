"""The mapping between the keys of a saved file and the attributes of a Python record."""

from typing import Any


class FieldMapping:
    """The stored keys of a record. They are the file format, and never change.

    Each of the space-separated `keys` stores the attribute of the same name. When an attribute is
    renamed, add `key="new_attribute"`.
    """

    def __init__(self, keys: str = "", /, **attribute_by_key: str) -> None:
        self.attribute_by_key = {key: key for key in keys.split()} | attribute_by_key

    def encode_record(self, record: object) -> dict[str, Any]:
        """Return the attributes of `record` by stored key."""
        return {key: getattr(record, name) for key, name in self.attribute_by_key.items()}

    def decode_values(self, values: dict[str, Any]) -> dict[str, Any]:
        """Return the stored `values` by attribute name."""
        return {name: values[key] for key, name in self.attribute_by_key.items()}
