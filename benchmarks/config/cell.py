"""The unit of an experiment: one env and one agent, to run for many seeds."""

from dataclasses import dataclass
from typing import Any

from benchmarks.config.sources import Attachments


@dataclass(frozen=True)
class Cell:
    labels: dict[str, str]  # of the study, the env and the agent; they say where results go
    task: dict[str, Any]  # the env, the budget and the scoring, the same for all agents
    agent: dict[str, Any]
    code: dict[str, str | None]  # digests of the user's code behind the task and the agent
    notes: dict[str, Any]  # for the report alone
    seeds: range
    attachments: Attachments
