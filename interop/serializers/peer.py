"""Writes or checks a topic with confluent-kafka's serializers.

Usage: peer.py write|check avro|bytes|protobuf|json BROKERS REGISTRY_URL TOPIC

write produces the format's samples. check expects the topic to hold them twice:
as written here, and then as written by kafkasql.
"""

import json
import sys
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import (
    ProtobufDeserializer,
    ProtobufSerializer,
)
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    timestamp_pb2,
)

PLACED = datetime(2026, 1, 2, 3, 4, 5, 678000, tzinfo=UTC)
PATIENCE_SECONDS = 90

Coder = Callable[[Any, SerializationContext], Any]


@dataclass
class Part:
    """The keys or the values of a topic."""

    write: Coder
    read: Coder
    samples: list[Any]


def record(name: str, **fields: Any) -> dict[str, Any]:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def avro(registry: SchemaRegistryClient) -> tuple[Part, Part]:
    key = record("Key", id="long")
    value = record(
        "Order",
        id="long",
        total={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        day={"type": "int", "logicalType": "date"},
        placed={"type": "long", "logicalType": "timestamp-micros"},
        token={"type": "string", "logicalType": "uuid"},
        state={"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
        ship=["null", record("Address", city="string")],
        tags={"type": "array", "items": "string"},
        counts={"type": "map", "values": "int"},
        raw="bytes",
    )
    full = {
        "id": 2**53 + 1,
        "total": Decimal("-123.45"),
        "day": date(1969, 12, 31),
        "placed": PLACED,
        "token": uuid.UUID(int=1),
        "state": "PAID",
        "ship": {"city": "Tromsø"},
        "tags": ["a", "b"],
        "counts": {"x": 1},
        "raw": b"\x00\xff",
    }
    sparse = full | {"id": 0, "ship": None, "tags": [], "counts": {}, "raw": b""}

    def part(schema: dict[str, Any], samples: list[Any]) -> Part:
        writer = AvroSerializer(registry, json.dumps(schema))
        return Part(writer, AvroDeserializer(registry), samples)

    return part(key, [{"id": 1}, {"id": 2}]), part(value, [full, sparse])


def avro_bytes(registry: SchemaRegistryClient) -> tuple[Part, Part]:
    def part(samples: list[Any]) -> Part:
        writer = AvroSerializer(registry, '"bytes"')
        return Part(writer, AvroDeserializer(registry), samples)

    return part([b"\x02k", b"\xff"]), part([b"\x04ab", b"\x00\xff"])


# Descriptors in text form, so that the test needs no protoc.
ADDRESS_FILE = """
name: "address.proto" package: "shop" syntax: "proto3"
message_type { name: "Address" field { name: "city" number: 1 type: TYPE_STRING } }
"""
ORDER_FILE = """
name: "order.proto" package: "shop" syntax: "proto3"
dependency: ["address.proto", "google/protobuf/timestamp.proto"]
message_type { name: "Key" field { name: "id" number: 1 type: TYPE_INT64 } }
message_type {
  name: "Order"
  field { name: "id" number: 1 type: TYPE_UINT64 }
  field { name: "placed" number: 2 type_name: ".google.protobuf.Timestamp" }
  field { name: "ship" number: 3 type_name: ".shop.Address" }
  field { name: "steps" number: 4 type: TYPE_SINT32 label: LABEL_REPEATED }
  field { name: "counts" number: 5 type_name: "CountsEntry" label: LABEL_REPEATED }
  field { name: "card" number: 6 type: TYPE_STRING oneof_index: 0 }
  field { name: "cash" number: 7 type: TYPE_FLOAT oneof_index: 0 }
  oneof_decl { name: "payment" }
  nested_type {
    name: "CountsEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type: TYPE_INT32 }
  }
}
"""


def protobuf(registry: SchemaRegistryClient) -> tuple[Part, Part]:
    pool = descriptor_pool.Default()
    for text in (ADDRESS_FILE, ORDER_FILE):
        file = text_format.Parse(text, descriptor_pb2.FileDescriptorProto())
        pool.AddSerializedFile(file.SerializeToString())

    def part(name: str, *samples: dict[str, Any]) -> Part:
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        return Part(
            ProtobufSerializer(kind, registry),
            ProtobufDeserializer(kind),
            [kind(**sample) for sample in samples],
        )

    placed = timestamp_pb2.Timestamp()
    placed.FromDatetime(PLACED)
    full = {
        "id": 2**64 - 1,
        "placed": placed,
        "ship": {"city": "Tromsø"},
        "steps": [-1, 2],
        "counts": {"x": 1},
        "cash": 0.1,
    }
    keys = part("shop.Key", {"id": 1}, {"id": 2})
    return keys, part("shop.Order", full, {"card": ""})


def json_schema(registry: SchemaRegistryClient) -> tuple[Part, Part]:
    def part(properties: dict[str, Any], samples: list[Any]) -> Part:
        schema = {"title": "Order", "type": "object", "properties": properties}
        text = json.dumps(schema | {"required": list(properties)})
        return Part(JSONSerializer(text, registry), JSONDeserializer(text), samples)

    city = {"city": {"type": "string"}}
    properties = {
        "id": {"type": "integer"},
        "total": {"type": "number"},
        "day": {"type": "string", "format": "date"},
        "ship": {"type": ["object", "null"], "properties": city},
        "tags": {"type": "array", "items": {"type": "string"}},
    }
    full = {
        "id": 2**53 + 1,
        "total": -123.45,
        "day": "1969-12-31",
        "ship": {"city": "Tromsø"},
        "tags": ["a", "b"],
    }
    keys = part({"id": {"type": "integer"}}, [{"id": 1}, {"id": 2}])
    return keys, part(properties, [full, full | {"id": 0, "ship": None, "tags": []}])


def write(brokers: str, topic: str, keys: Part, values: Part) -> None:
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    for key, value in zip(keys.samples, values.samples, strict=True):
        producer.produce(
            topic,
            key=keys.write(key, SerializationContext(topic, MessageField.KEY)),
            value=values.write(value, SerializationContext(topic, MessageField.VALUE)),
        )
    if producer.flush(PATIENCE_SECONDS) > 0:
        sys.exit("the broker did not take the messages")


def check(brokers: str, topic: str, keys: Part, values: Part) -> None:
    settings = {"bootstrap.servers": brokers, "group.id": topic}
    consumer = Consumer({**settings, "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    expected = 2 * list(zip(keys.samples, values.samples, strict=True))
    deadline = time.monotonic() + PATIENCE_SECONDS
    while expected and time.monotonic() < deadline:
        message = consumer.poll(1)
        if message is None or message.error():
            continue
        got = (
            keys.read(message.key(), SerializationContext(topic, MessageField.KEY)),
            values.read(
                message.value(), SerializationContext(topic, MessageField.VALUE)
            ),
        )
        if got != expected[0]:
            sys.exit(f"offset {message.offset()}: got {got}, want {expected[0]}")
        expected.pop(0)
    consumer.close()
    if expected:
        sys.exit(f"{len(expected)} messages did not arrive")


def main() -> None:
    action, name, brokers, url, topic = sys.argv[1:]
    formats = {
        "avro": avro,
        "bytes": avro_bytes,
        "protobuf": protobuf,
        "json": json_schema,
    }
    keys, values = formats[name](SchemaRegistryClient({"url": url}))
    {"write": write, "check": check}[action](brokers, topic, keys, values)


if __name__ == "__main__":
    main()
