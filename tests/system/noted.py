"""The notes of out.db that have a code, or one that narrows it. With no code, all of them."""
import json

from harness import query


def notes(code=""):
    """(code, subject, figures) of each."""
    rows = query("SELECT code, subject, figures FROM note WHERE ?1 IN ('', code) OR code GLOB ?1 || '.*'",
                 code)
    return [(found, subject, json.loads(values or "{}")) for found, subject, values in rows]


def codes(code=""):
    return {note[0] for note in notes(code)}


def subjects(code):
    return [note[1] for note in notes(code)]


def figures(code):
    return [note[2] for note in notes(code)]


def told(code):
    """Their figures as one text, to find a remedy or a quote in."""
    return " ".join(str(value) for note in figures(code) for value in note.values())
