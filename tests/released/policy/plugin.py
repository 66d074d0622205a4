"""Asks before a command that names production, and refuses one that would destroy it."""

import re

from lockpane.imports.policy import Judgement, Request, Verdict


def judge(case: int, request: Request) -> Judgement:
    words = re.split("[^a-zA-Z0-9]+", request.resource.id)
    if "production" not in words:
        return Judgement(Verdict.ALLOW, "", rule=None)
    if "destroy" in words:
        return Judgement(Verdict.DENY, "This would destroy production", rule="destroy")
    return Judgement(Verdict.ASK, "This touches production", rule="production")
