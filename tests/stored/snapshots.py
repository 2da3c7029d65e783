"""Redis as JSON, which any version of Redis can be given back."""

import json

TYPES = {
    "string": (lambda r, key: r.get(key), lambda r, key, value: r.set(key, value)),
    "list": (lambda r, key: r.lrange(key, 0, -1), lambda r, key, value: r.rpush(key, *value)),
    "set": (lambda r, key: sorted(r.smembers(key)), lambda r, key, value: r.sadd(key, *value)),
    "hash": (
        lambda r, key: list(r.hgetall(key).items()),
        lambda r, key, value: r.hset(key, mapping=dict(value)),
    ),
    "zset": (
        lambda r, key: r.zrange(key, 0, -1, withscores=True),
        lambda r, key, value: r.zadd(key, dict(value)),
    ),
    "stream": (
        lambda r, key: [(at, list(fields.items())) for at, fields in r.xrange(key)],
        lambda r, key, value: [r.xadd(key, dict(fields), at) for at, fields in value],
    ),
}
PASSING = (
    b"rq:worker",
    b"rq:execution",
    b"centroshare:rate",
    b"centroshare:noted",
    b"centroshare:probe",
    b"centroshare:committed",
)


def save(redis, path):
    keys = sorted(key for key in redis.scan_iter() if not key.startswith(PASSING))
    kinds = [redis.type(key).decode() for key in keys]
    entries = [
        (key, kind, TYPES[kind][0](redis, key)) for key, kind in zip(keys, kinds, strict=True)
    ]
    lines = (json.dumps(entry, default=lambda raw: raw.decode("latin-1")) for entry in entries)
    path.write_text("\n".join(lines) + "\n")


def restore(redis, path):
    for key, kind, value in map(json.loads, path.read_text().splitlines()):
        TYPES[kind][1](redis, _raw(key), _raw(value))


def _raw(value):
    if isinstance(value, list):
        return [_raw(item) for item in value]
    return value.encode("latin-1") if isinstance(value, str) else value
