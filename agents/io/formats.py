"""Each kind of file, with its chain of migrations."""

from agents.io import from_version_1 as first
from agents.io import from_version_2 as second
from agents.io import from_version_3 as third
from agents.io.storage import Format

PLUG_IN = Format("plug-in", first.plug_in, second.plug_in, third.anywhere)
AGENT = Format("agent", first.agent, second.agent, third.anywhere)
CHECKPOINT = Format("checkpoint", first.checkpoint, second.checkpoint, third.with_an_explorer)
# Version 2 held the same as version 1, with the tuples and keys that had turned to lists and text.
DEMONSTRATIONS = Format("demonstrations", lambda tree: tree, second.demonstrations)
LABEL = Format("label")
# A part of Stable-Baselines3's own file. Its first version came with version 2 of the rest.
EXPLORATION = Format("exploration", second.exploration, third.with_an_explorer)
