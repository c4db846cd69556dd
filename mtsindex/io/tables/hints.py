"""What a column's name suggests about its role, for roles.py and header.py."""

import re
from functools import lru_cache

from mtsindex.io.tables.columns import folded

_UNIT = r"(_?[\[(].*[\])]|_(s|secs?|seconds|[mun]s|millis|min|utc))?"
_NUMBER = r"(_?(id|no|nr|num|number|#))?"
# All but the first three hold only if the column's values confirm them: T may be a temperature.
_NAMES = {
    "id": r"id|(item|series|unique|case|instance|recording|sequence|sample|trial)_?id"
    r"|item|series|case|instance|recording",
    "label": r"label|class|class_?(label|name)",
    "time": rf"(_?time|(.*_)?time_?stamps?|date_?time|date|(unix|epoch)_?time){_UNIT}",
    "maybe label": r"target|(activity|category|gesture)(_?id)?",
    "answer": r"(is_?)?(anomal(y|ous)|outlier|attack|fault|failure|change_?point)(_?(flag|label))?"
    r"|.+_label|labels|ground_?truth|y_true",
    "subject": rf"(subject|participant|patient|person|user|session|trial|device){_NUMBER}",
    "tag": r"(tag|sensor|signal|channel|metric|variable|parameter|point|_?field)(_?(name|id))?"
    r"|name|measurement",
    "value": rf"(_?value|val|reading){_UNIT}",
    "key": r".+_id",
    "counter": r"(.*_)?counter|sub_?frame|minute|hour|month|index|idx|level_0|unnamed:_0(\.\d)?"
    rf"|(record|line|scan|row|packet|seq|sequence){_NUMBER}|(frame|sample|row|packet)_?(count|index)",
    "maybe time": r"(ts|ds|(time_?)?(steps?|idx|index|point)|ticks?|epoch?|x_value|no\.?|nr|#"
    r"|secs?|seconds?|ms|millis(econds?)?|day|year"
    r"|zeit|temps|tiempo|tempo|tijd|tid|czas|aika"
    rf"|(frame|sample)s?{_NUMBER}|(frame|sample|packet)_?counter|logging_sample"
    rf"|.*elapsed.*|.*timestamp.*|(.*_)?time(_.*)?){_UNIT}",
    "letter": rf"[tn]{_UNIT}",
}


@lru_cache(4096)
def hint_of(name: str) -> str | None:
    keys = folded(name), folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))  # timeMs is time_ms
    found = (hint for key in keys for hint, names in _NAMES.items() if re.fullmatch(names, key))
    return next(found, None)


def has_role(name: str) -> bool:
    return hint_of(name) in ("id", "label", "time")
