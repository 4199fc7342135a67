"""FT.PROFILE's account of a query, in the shape of Redis's."""

from typing import final

from respstore.core.session import Session
from respstore.modules.search.query.execution import Query
from respstore.modules.search.query.matchers import (
    Group,
    Matcher,
    Nearest,
    RangeMatcher,
    TermMatcher,
    Union,
    check_showable,
)
from respstore.resp.replies import Reply, Status, labelled


@final
class Profile:
    """Make it before the query is parsed. With `limited`, a prefix's terms are only counted."""

    def __init__(self, session: Session, limited: bool) -> None:
        self._session = session
        self._limited = limited
        self._stopwatch = session.instance.keyspace.clock.stopwatch
        self._last = self._stopwatch()
        self._stages_ms: list[float] = []

    def end_stage(self) -> None:
        """The stages are parsing, matching, and building the reply."""
        now = self._stopwatch()
        self._stages_ms.append((now - self._last) * 1000)
        self._last = now

    def reply(self, query: Query, results: Reply) -> Reply:
        parsing_ms, matching_ms, replying_ms = self._stages_ms
        count = len(query.matches())
        check_showable(query.matcher())
        query.timer.restart()
        stages = (("Index", matching_ms), ("Loader", replying_ms))
        shard = {
            "Total profile time": sum(self._stages_ms),
            "Parsing time": parsing_ms,
            "Pipeline creation time": 0.0,
            "Total GIL time": 0.0,
            "Warning": Status("None"),
            "Iterators profile": self._clause(query, query.matcher()),
            "Result processors profile": [
                labelled({"Type": Status(name), "Time": time_ms, "Counter": count})
                for name, time_ms in stages
            ],
        }
        profile = labelled({"Shards": [labelled(shard)], "Coordinator": labelled({})})
        if self._session.reads_resp3():
            return labelled({"Results": results, "Profile": profile})
        return [results, profile]

    def _clause(self, query: Query, matcher: Matcher) -> Reply:
        """Each clause is run again by itself, for its time and its count."""
        entries: dict[str, Reply] = {"Type": Status(matcher.label)}
        if isinstance(matcher, Union):
            entries["Query type"] = matcher.description
        elif isinstance(matcher, TermMatcher):
            entries["Term"] = matcher.term
        elif isinstance(matcher, RangeMatcher):
            entries["Term"] = b"%g - %g" % (matcher.low, matcher.high)
        started = self._stopwatch()
        count = len(matcher.ids())
        entries["Time"] = (self._stopwatch() - started) * 1000
        entries["Counter"] = count
        query.timer.spend(count)
        children = matcher.children
        if isinstance(matcher, (TermMatcher, RangeMatcher)):
            entries["Size"] = matcher.estimate
        elif self._limited and isinstance(matcher, Union) and matcher.description != b"UNION":
            text = f"The number of iterators in the union is {len(children)}"
            entries["Child iterators"] = Status(text)
        elif isinstance(matcher, Group) and not isinstance(matcher, Nearest):
            entries["Child iterators"] = [self._clause(query, child) for child in children]
        elif children:
            entries["Child iterator"] = self._clause(query, children[-1])
        return labelled(entries)
