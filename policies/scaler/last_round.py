"""Judges whether the replies of the last round of callouts may shrink a target."""

from typing import NamedTuple

from crds.fields.policy import Policy
from policies.rules.evaluation import callouts_in
from policies.rules.replies import Failure, Question, Replies
from policies.snapshot import Snapshot

# An older reply can keep or grow a target, but not shrink it.
REPLY_SECONDS = 10.0


class LastRound(NamedTuple):
    question: Question
    replies: Replies
    expires_at: float

    def margin(self, policy: Policy, live: Snapshot, now: float) -> int | None:
        """Returns how many servers a scale-down must keep beyond the replies, for demand that came after them.

        Returns None if the replies can't shrink the target at all: they are old, or answer a cache that was wrong.
        """
        if now >= self.expires_at:
            return None
        # Prometheus is told nothing about the servers.
        told = [node.path for node in callouts_in(policy) if node.policy.type != "Prometheus"]
        if all(path not in self.replies or isinstance(self.replies[path], Failure) for path in told):
            return 0
        if not self.question.live and self.question.status != Question.about(live).status:
            return None
        return self.question.rise(live)
