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
    "subject": rf"(subject|participant|patient|person|user|session|trial|device){_NUMBER}"
    r"|file_?name|file",
    "tag": r"(tag|sensor|signal|channel|metric|variable|parameter|point|_?field)(_?(name|id))?"
    r"|name|measurement",
    "value": rf"(_?value|val|reading){_UNIT}",
    "key": r".+_id",
    "counter": r"(.*_)?counter|sub_?frame|minute|hour|month|index|idx|level_0|unnamed:_0(\.\d)?"
    rf"|(record|line|scan|row|packet|seq|sequence){_NUMBER}|(frame|sample|row|packet)_?(count|index)",
    "maybe time": r"(ts|ds|(time_?)?(step|idx|index|point)|time_?steps|ticks?|epoch?|x_value"
    r"|no\.?|nr|#|secs?|seconds?|ms|millis(econds?)?|day|year"
    r"|zeit|temps|tiempo|tempo|tijd|tid|czas|aika"
    rf"|(frame|sample)s?{_NUMBER}|(frame|sample|packet)_?counter|logging_sample"
    rf"|.*elapsed.*|.*timestamp.*|(.*_)?time(_.*)?){_UNIT}",
    "letter": rf"([tn]|steps){_UNIT}",
}
# Words in a name that tell what a steady ramp is.
_RAMPS = {
    "clock": r"\w*(time|clock|stamp)r?|clk|ticks?|seq|frames?|samples?|packets?|index|[mun]s|secs?",
    "measurement": r"[xyz]|odo\w*|dist(ance)?|pos(ition)?|displacement|depth|height|alt(itude)?"
    r"|lat(itude)?|lon(gitude)?|angle|heading|yaw|phase|temp(erature)?|pressure|level|volume|mass"
    r"|weight|force|load|strain|energy|charge|battery|volt(age|s)?|current|speed|velocity|setpoint"
    r"|steps|k?wh|[kcm]?m|deg[cf]?|k?pa|bar|k?g",
}
CALENDAR = {"year", "month", "day", "hour", "minute", "second"}


@lru_cache(4096)
def hint_of(name: str) -> str | None:
    keys = folded(name), _in_words(name)
    found = (hint for key in keys for hint, names in _NAMES.items() if re.fullmatch(names, key))
    return next(found, None)


def ramp_kind(name: str) -> str | None:
    """Either "clock" or "measurement", if the name of a steadily rising column says which."""
    words = re.findall(r"[^\W\d_]+", _in_words(name))
    if words[1:] and words[-1] == "s":  # a unit
        return "measurement" if "/" in name else "clock"
    kinds = {kind for kind, known in _RAMPS.items() for x in words if re.fullmatch(known, x)}
    return kinds.pop() if len(kinds) == 1 else None


def _in_words(name: str) -> str:
    return folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))  # timeMs is time_ms


def has_role(name: str) -> bool:
    return hint_of(name) in ("id", "label", "time")
