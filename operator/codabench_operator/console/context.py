"""What the console's pages share: the site, the user, and the reading of a request's fields."""

import time
from datetime import datetime
from functools import cached_property

from flask import current_app, g, request
from werkzeug.exceptions import BadRequest

from codabench_operator.admin_api.history import Period
from codabench_operator.client.actions import Actions
from codabench_operator.client.queries import SiteClient
from codabench_operator.client.rights import Rights, rights_of
from codabench_operator.protocol import MAX_NOTE
from codabench_operator.quantities import amount
from codabench_operator.views import periods

RIGHTS_SECONDS = 30


class Console:
    """One user's view of one site."""

    def __init__(self, site: SiteClient) -> None:
        self.site, self.actions = site, Actions(site.kubectl)
        self.place = " / ".join(filter(None, (site.kubectl.context_name(), site.kubectl.namespace())))
        site.kubectl.user()  # An error page shows the name too, and must not depend on the API server.
        self._rights = rights_of(site.kubectl)
        self._asked = time.monotonic()

    @property
    def user(self) -> str:
        return self.site.kubectl.user()

    @cached_property
    def log_limit(self) -> int:
        return int(amount(self.site.settings().limits.log_size))

    def rights(self) -> Rights:
        """Returns which controls to offer. The API server still decides on each use of one."""
        if time.monotonic() - self._asked > RIGHTS_SECONDS:
            self._rights = rights_of(self.site.kubectl)
            self._asked = time.monotonic()
        return self._rights


def console() -> Console:
    found: Console = current_app.extensions["console"]
    return found


def argument(name: str, default: str = "") -> str:
    return request.args.get(name, "").strip() or default


def number(name: str, default: int) -> int:
    text = argument(name, str(default))
    if not (text.isascii() and text.isdigit() and len(text) <= 12):
        raise BadRequest(f"The {name} must be a whole number.")
    return int(text)


def period(default_since: str = "") -> Period:
    try:
        return periods.parse_period(argument("since", default_since) or None, argument("until") or None)
    except periods.BadPeriod as error:
        ignore(f"{error.field.capitalize()}: {error}.")
        return periods.parse_period(default_since or None, None)


def ignore(problem: str) -> None:
    """Has a page say that it ignores a field, and so keep its form. A file or a report cannot say that."""
    if request.path.endswith((".csv", "/report")):
        raise BadRequest(problem)
    g.ignored = problem


def closed_period(default_since: str, now: datetime) -> Period:
    """Returns the period that was asked for. It ends now at the latest, so that it claims no future."""
    found = period(default_since)
    if found.since and found.since > now:
        ignore("Since: it is in the future.")
        found = periods.parse_period(default_since, None)
    return Period(since=found.since, until=min(found.until or now, now))


def note(name: str) -> str:
    """Returns a message or a comment from a form."""
    text = request.form.get(name, "").replace("\r\n", "\n").strip()
    if len(text) > MAX_NOTE:
        raise BadRequest(f"The {name} has {len(text):,} characters, and the limit is {MAX_NOTE:,}.")
    return text
