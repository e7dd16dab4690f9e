"""Checks of a finished Submission's status. Whatever must stay out of public text has `private` in it."""


def assert_failed(status, reason, fault, *words, detail=(), registry=""):
    """Returns the public message, which must hold `words`. `detail` must be in the full message alone.

    `registry` is the name of a registry, which may be public although it has `private` in it.
    """
    message, public = status["message"], status["publicMessage"]
    assert (status["phase"], status["reason"], status.get("fault")) == ("Failed", reason, fault), message
    assert "scores" not in status
    assert [word for word in words if word not in public] == [], public
    assert [word for word in detail if word not in message or word in public] == [], message
    assert "private" not in public.replace(registry, "")
    assert not status.get("retries")
    return public


def has_note(status, words, detail=""):
    notes = status.get("notes", ())
    assert not any("private" in note["message"] for note in notes)
    return any(words in note["message"] and detail in note.get("detail", "") for note in notes)
