"""Writes reference.md from the public docstrings: `make reference`."""

import importlib
import inspect
import re
import textwrap
from pathlib import Path

PAGE = Path(__file__).parent / "reference.md"
PACKAGES = ("agents", "agents.sb3", "agents.plots", "monitored_mdp", "keysdoors_gym", "benchmarks")
HEAD = """# Reference

Every public name, from its docstring; `make reference` writes this page. Each example runs as a
test, with the packages below imported, Gymnasium as `gym` and NumPy as `np`.
"""


def public():
    """Each public name in full, and what it names."""
    for package in PACKAGES:
        module = importlib.import_module(package)
        for name in module.__all__:
            yield f"{package}.{name}", getattr(module, name)


def sections(thing):
    """The prose of a docstring, the text of each argument, and the example."""
    text, _, example = inspect.getdoc(thing).partition("\nExample:\n")
    prose, _, listed = text.partition("\nArgs:\n")
    arguments = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", listed, re.MULTILINE)
    arguments = {name: " ".join(words.split()) for name, words in arguments}
    return prose.strip(), arguments, textwrap.dedent(example).strip()


def call_of(name, thing):
    """The signature without annotations, which differ between versions of Python."""
    signature = inspect.signature(thing)
    bare = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
    return f"{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}"


def entry(name, thing):
    prose, arguments, example = sections(thing)
    is_protocol = getattr(thing, "_is_protocol", False)
    is_error = inspect.isclass(thing) and issubclass(thing, Exception)
    call = None if is_protocol or is_error else f"`{call_of(name, thing)}`"
    parts = [f"### {name.rpartition('.')[2]}", call, prose]
    parts += ["\n".join(f"- `{argument}`: {words}" for argument, words in arguments.items())]
    return "\n\n".join(filter(None, [*parts, example and f"```pycon\n{example}\n```"]))


def page():
    parts = [HEAD.strip()]
    for package in PACKAGES:
        parts.append(f"## {package}")
        parts += [entry(*one) for one in public() if one[0].rpartition(".")[0] == package]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
