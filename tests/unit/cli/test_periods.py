from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.views.periods import parse_time
from tests.support.seeding import seeded

NOW = datetime(2030, 3, 31, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("30d", "2030-03-01T12:00"),
        ("1h30m", "2030-03-31T10:30"),
        (" 1.5d\u00a0", "2030-03-30T00:00"),
        ("2030-02", "2030-02-01T00:00"),
        ("2030-02-03", "2030-02-03T00:00"),
        ("2030-02-03 08:15", "2030-02-03T08:15"),
        ("2030-02-03t08:15:00z", "2030-02-03T08:15"),
        ("2030-02-03T00:15+01:00", "2030-02-02T23:15"),
    ],
)
def test_times_as_people_type_them(text, expected):
    assert parse_time(text, NOW) == datetime.fromisoformat(expected).replace(tzinfo=UTC)


@pytest.mark.parametrize("text", ["", "30", "2030", "1M", "-1d", "03/02/2030", "2030-02-30", "9" * 30 + "d"])
def test_an_ambiguous_or_impossible_time_is_refused_with_examples(text):
    with pytest.raises(ValueError, match="such as 30d"):
        parse_time(text, NOW)


@seeded
@given(st.text("0123456789-:+.TZdhm ", max_size=26) | st.text(max_size=8))
def test_any_text_gives_a_time_in_utc_or_a_value_error(text):
    try:
        found = parse_time(text, NOW)
    except ValueError:
        return
    assert found.tzinfo is UTC
