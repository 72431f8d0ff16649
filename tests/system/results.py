"""Picks things out of the JSON of `analyze`."""


def curve(report, name):
    found, = (one for one in report["mmu"]["curves"] if one["name"] == name)
    return found


def mmu(report, name, window_ns):
    found, = (point for point in curve(report, name)["points"] if point["window_ns"] == window_ns)
    return found["mmu"]


def kinds_found(report):
    return [finding["kind"] for finding in report["findings"]]


def codes_found(report):
    return [finding["code"] for finding in report["findings"]]


def finding(report, code):
    found, = (one for one in report["findings"] if one["code"] == code)
    return found


def examined(report):
    return set(report["recording"]["examined_codes"])


def unexamined(report):
    return {gap["code"] for gap in report["recording"]["unexamined"]}


def warning_codes(report):
    return [warning["code"] for warning in report["recording"]["warning_details"]]


def hot_symbols(report):
    return [entry["symbol"] for entry in report["hot"]]


def warnings(report):
    return "\n".join(report["recording"]["warnings"])
