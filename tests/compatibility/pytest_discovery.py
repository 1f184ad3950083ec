"""Finds the probes that describe this checkout's plugin, by asking it as a user could."""

import json
import re

from .pytest_surface import ACCEPTED, REFUSED, failures, probe, send

SUITES = ("checkpointing", "training", "ingestion", "inference", "pipeline", "replay", "vector")
OPTIONS_WITH_CHOICES = ("accelerator", "division", "edition", "launcher", "allow")
NEEDS_AN_EXTRA = {"framework"}
"""Its value picks a loader that may not be installed. Its choices are probed all the same."""


def discover(product, root):
    """The probes by group. `root` holds the folders of the cases, which have been run."""
    listings = list(_listings(product))
    flags = [word for word in listings[0]["lines"] if word.startswith("--")]
    specs = _recorded_specs(root)
    groups = {
        "names": [*listings, *_presets(product), *_parameters(product, specs)],
        "origins": list(_origins(flags)),
        "choices": list(_choices(product, specs)),
    }
    unsound = list(failures(groups["names"] + groups["origins"], product))
    assert not unsound, "\n".join(unsound)
    return groups


def _collect(suite, *arguments, **expected):
    return probe("--pyargs", f"storebench.suites.{suite}", "--co", "-q", *arguments, **expected)


def _listings(product):
    patterns = {
        "--help": r"(?m)^  (--sb-[\w-]+|sb_\w+)",
        "--fixtures": r"(?m)^([a-z]\w*) -- .*/fixtures/entry\.py",
        "--markers": r"(?m)^(@pytest\.mark\.storebench)",
    }
    answers = send([probe(flag) for flag in patterns], product)
    for (flag, pattern), (_, output) in zip(patterns.items(), answers, strict=True):
        names = re.findall(pattern, output)
        assert names, f"pytest {flag} lists nothing of storebench's:\n{output}"
        yield probe(flag, lines=names)


def _origins(flags):
    """A value that is refused by the name of its variable or ini key was read from there."""
    for flag in flags:
        name = flag.removeprefix("--sb-").replace("-", "_")
        variable, key = f"STOREBENCH_{name.upper()}", f"sb_{name}"
        bad = "nonsense" if name in ("param", "sweep", "label") else " "
        yield _collect("training", env={variable: bad}, exit_code=REFUSED, words=[variable])
        yield _collect("training", "-o", f"{key}={bad}", exit_code=REFUSED, words=[key])


def _presets(product):
    answers = send([_collect(suite, "--sb-model=?") for suite in SUITES], product)
    for suite, (_, output) in zip(SUITES, answers, strict=True):
        # The replay suite takes any other word for a file's name, so it offers no list.
        presets = _offered(output) or ["vision", "nlp", "recommender"]
        phases = sorted(set(re.findall(r"::(test_\w+)", output)))
        yield _collect(suite, f"--sb-model={','.join(presets)}", words=phases)


def _recorded_specs(root):
    """The settings that each suite first ran with, in the case that has its name."""
    specs = {
        suite: json.loads(min((root / suite).rglob("*_metadata.json")).read_text())["spec"]
        for suite in SUITES
    }
    # The pipeline records only those of its stages' parameters that were set.
    stages = ("ingestion", "training", "checkpointing", "inference", "pipeline")
    passed_on = {key: value for s in stages for key, value in specs[s]["parameters"].items()}
    specs["pipeline"] = specs["pipeline"] | {"parameters": passed_on}
    return specs


def _parameters(product, specs):
    """One probe for each suite, which sets every parameter that it takes."""
    for suite, spec in specs.items():
        options = {
            key: f"--sb-param={key}={value if isinstance(value, str) else json.dumps(value)}"
            for key, value in spec["parameters"].items()
            if key not in NEEDS_AN_EXTRA
        }
        # Some values make sense only beside the others that the run was given.
        size = [f"--sb-scale={spec['scale']}", f"--sb-ranks={spec['ranks']}"]
        given = [option for key, option in options.items() if spec["sources"].get(key) == "user"]
        answers = send([_collect(suite, *size, *given, o) for o in options.values()], product)
        taken = [key for key, (code, _) in zip(options, answers, strict=True) if code == ACCEPTED]
        print(f"{suite} takes no", *(key for key in options if key not in taken))
        yield _collect(suite, *size, *(options[key] for key in taken))


def _choices(product, specs):
    """A word that is no choice is refused with a list of those that are."""
    asked = [
        _collect("training", "--sb-baseline=.", f"--sb-{name}=?") for name in OPTIONS_WITH_CHOICES
    ]
    for suite, spec in specs.items():
        worded = [key for key, value in spec["parameters"].items() if isinstance(value, str)]
        asked += [_collect(suite, f"--sb-param={key}=?") for key in worded]
    for each, (_, output) in zip(asked, send(asked, product), strict=True):
        if (choices := _offered(output)) and "Unknown parameter" not in output:
            yield each | {"exit_code": REFUSED, "words": choices}


def _offered(output):
    listed = re.search(r"(?:Choose from:|one of) (.*?)(?:, not |, or |\.\s)", output)
    return listed[1].split(", ") if listed else []
