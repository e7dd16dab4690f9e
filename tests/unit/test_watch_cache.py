"""The watch cache keeps the newest version of an object, in whatever order the news arrives."""

from codabench_operator.kube.store import SubmissionStore
from tests.unit.tables import table


def body(version, image="a", **metadata):
    identity = {"name": "s", "namespace": "n", "uid": "uid", "creationTimestamp": "2030-01-01T00:00:00Z"}
    return {"metadata": {**identity, "resourceVersion": str(version), **metadata}, "spec": {"image": image}}


class Listener:
    """A store of Submissions, with a record of what it has announced."""

    def __init__(self):
        self.changed, self.deleted = [], []
        self.store = SubmissionStore(self.changed.append, self.deleted.append)

    @property
    def version(self):
        submission = self.store.get("s")
        return submission and int(submission.metadata.resource_version)


@table(
    ("events", "version", "announced"),
    {
        "in order": ([("ADDED", 1), ("MODIFIED", 2)], 2, 2),
        "an older version comes late": ([("MODIFIED", 2), ("ADDED", 1)], 2, 1),
        "the same version comes twice": ([("ADDED", 1), ("MODIFIED", 1)], 1, 1),
        "versions are compared as numbers": ([("ADDED", 9), ("MODIFIED", 10), ("MODIFIED", 9)], 10, 2),
        "a listing has no event type": ([(None, 1)], 1, 1),
        "a bookmark is no object": ([("ADDED", 1), ("BOOKMARK", 5), ("MODIFIED", 2)], 2, 2),
        "deleted at the version that is known": ([("ADDED", 1), ("DELETED", 1)], None, 2),
        "deleted and made again": ([("ADDED", 1), ("DELETED", 1), ("ADDED", 3)], 3, 3),
        "the deletion of a predecessor comes late": ([("ADDED", 3), ("DELETED", 2)], 3, 1),
    },
)
def test_the_newest_version_wins_and_only_news_is_announced(events, version, announced):
    listener = Listener()
    for event_type, at in events:
        listener.store.apply(event_type, body(at))
    assert (listener.version, listener.changed) == (version, ["s"] * announced)


@table(
    ("as_of", "version"),
    {
        "a list from before it was written": (4, 5),
        "a list from when it was written": (5, None),
        "a later list": (6, None),
        "a live read": (None, None),
    },
)
def test_an_object_is_removed_unless_it_is_newer_than_the_read_that_lacks_it(as_of, version):
    listener = Listener()
    listener.store.put(body(5))
    listener.store.remove("s", as_of=as_of)
    assert (listener.version, len(listener.deleted)) == (version, 0 if version else 1)


def test_removing_an_unknown_name_announces_nothing():
    listener = Listener()
    listener.store.remove("s")
    assert (listener.changed, listener.deleted) == ([], [])


def test_a_deletion_hands_over_the_last_state():
    listener = Listener()
    listener.store.apply("ADDED", body(1, "first"))
    listener.store.apply("DELETED", body(2, "last"))
    assert [it.spec.image for it in listener.deleted] == ["last"]
    assert "s" not in listener.store


def test_a_late_reply_does_not_bring_a_deleted_object_back():
    store = Listener().store
    store.apply("ADDED", body(1))
    store.apply("DELETED", body(3))
    store.put(body(2))
    assert "s" not in store
    store.put(body(4))
    assert "s" in store


def test_a_reader_cannot_change_what_the_next_one_gets():
    store = Listener().store
    store.put(body(1))
    store.get("s").spec.image = "changed"
    assert store.get("s").spec.image == "a"


def test_an_unreadable_version_is_set_aside_until_a_readable_one_comes():
    store = Listener().store
    store.put(body(1))
    store.put(body(2, image="two words"))
    assert store.get("s") is None
    assert list(store) == []
    assert "spec.image" in store.unreadable("s")[1]
    store.put(body(3))
    assert (store.get("s").spec.image, store.unreadable("s")) == ("a", None)
