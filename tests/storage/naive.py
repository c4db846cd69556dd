"""The slow, obvious twin of the filters, and random values and filters to feed both."""

import operator
from datetime import UTC, date, datetime, timedelta, timezone

VALUES = [
    *("", "a", "B", "b", "née", "007", "a\0b", "\U0001f600", "\udc80"),
    *(0, 1, -1, 7, 2**53, 2**53 + 1, 2**63, -(10**30), 10**30),
    *(0.0, -0.0, 1.0, 0.1, 2.0**53, 1e30, float("inf"), float("-inf")),
    *(True, False),
    *(datetime(2020, 1, 1), datetime(2020, 1, 1, 0, 0, 0, 1), datetime.min, date(2020, 1, 1)),
    datetime(2020, 1, 1, tzinfo=UTC),
    datetime(2020, 1, 1, 2, tzinfo=timezone(timedelta(hours=2))),
    datetime(2020, 1, 1, 1, tzinfo=timezone(timedelta(hours=2))),
]
LABELS = [None, *(value for value in VALUES if not isinstance(value, date))]
FIELDS = ["a", "ab", "m"]
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def comparable(value):
    if isinstance(value, bool):
        return "boolean", value
    if isinstance(value, int | float):
        return "number", value
    if isinstance(value, str):
        return "string", value
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    return "aware" if value.tzinfo else "naive", value


def holds(value, name, operand):
    if value is None:
        return name in ("$ne", "$nin")
    if name in ORDERINGS:
        (kind, value), (operand_kind, operand) = comparable(value), comparable(operand)
        return kind == operand_kind and ORDERINGS[name](value, operand)
    among = comparable(value) in map(comparable, operand if name in ("$in", "$nin") else [operand])
    return among == (name in ("$eq", "$in"))


def matches(where, fields, in_use):
    def clause(key, value):
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(
                matches(inner, fields, in_use) for inner in value
            )
        conditions = value if isinstance(value, dict) else {"$eq": value}
        return key in in_use and all(
            holds(fields.get(key), *condition) for condition in conditions.items()
        )

    return all(clause(key, value) for key, value in where.items())


def matching_ids(where, items):
    rows = {
        id: {**metadata, "id": id, "label": label} for id, (_, label, metadata) in items.items()
    }
    in_use = {key for fields in rows.values() for key, value in fields.items() if value is not None}
    return sorted(id for id, fields in rows.items() if matches(where, fields, in_use))


def random_metadata(rng):
    return {field: rng.choice([*VALUES, None]) for field in rng.sample(FIELDS, rng.randrange(4))}


def random_filter(rng, ids, depth=0):
    if depth < 2 and rng.random() < 0.3:
        inner = [random_filter(rng, ids, depth + 1) for _ in range(rng.randint(1, 3))]
        return {rng.choice(["$and", "$or"]): inner}
    where = {}
    for field in rng.sample([*FIELDS, "id", "label", "absent"], rng.choice([1, 1, 1, 2])):
        pool = [*VALUES, *ids, 2.5, 3.0] if field == "id" else VALUES
        names = rng.sample(["$eq", "$ne", "$in", "$nin", *ORDERINGS], rng.choice([0, 1, 1, 2]))
        where[field] = {
            name: rng.sample(pool, rng.randrange(6)) if "in" in name else rng.choice(pool)
            for name in names
        } or rng.choice(pool)
    return where
