"""Helpers for the tests of `import`."""
from pathlib import Path

from harness import analyze, error_line, query, stallscope
from noted import figures


def write(content, name="input"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def imported(content, *arguments, **options):
    """Imports text or bytes into out.db, and returns its JSON."""
    stallscope("import", write(content), "-o", "out.db", "--force", *arguments, **options)
    return analyze()


def refused(content, *arguments, status=1):
    """The message with which an import fails, leaving nothing behind."""
    before = set(Path().iterdir()) | {Path("input")}
    result = stallscope("import", write(content), "-o", "no.db", *arguments, status=status)
    assert set(Path().iterdir()) == before
    return error_line(result)


def pauses(document):
    """(start_ns, end_ns) of each pause, in time order."""
    return sorted((pause["start_ns"], pause["end_ns"]) for pause in document["pauses"]["list"])


def readings(name, file="out.db"):
    return query("SELECT time_ns, value FROM reading JOIN series ON id = series_id"
                 " WHERE name = ? ORDER BY time_ns, reading.rowid", name, file=file)


def runs_in(content):
    """How many runs an import says that it split the content into."""
    imported(content)
    note, = figures("input.runs")
    return note["runs"]
