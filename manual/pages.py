"""Every generated file, under its path in docs/."""

from pathlib import Path

from manual import (
    api,
    commands,
    doctor,
    gate,
    metrics,
    mlpstorage,
    options,
    parameters,
    presets,
    replay_calls,
    rules,
    schemas,
    sizing,
    training_models,
)

DOCS = Path(__file__).resolve().parents[1] / "docs"
NOTICE = "<!-- `make docs` writes this page from the code. Change the code, not the page. -->"

PAGES = {
    "reference/options.md": options.page,
    "reference/commands.md": commands.page,
    "reference/doctor.md": doctor.page,
    "reference/mlpstorage.md": mlpstorage.page,
    "reference/parameters.md": parameters.page,
    "reference/presets.md": presets.page,
    "reference/metrics.md": metrics.page,
    "reference/rules.md": rules.page,
    "reference/training-models.md": training_models.page,
    "reference/gate.md": gate.page,
    "reference/sizing-warnings.md": sizing.page,
    "reference/replay-calls.md": replay_calls.page,
    "reference/api.md": api.page,
    "reference/schemas.md": schemas.page,
}
"""Each function yields the blocks of its page: headings, paragraphs and tables."""


def generated() -> dict[str, str]:
    return {name: _text(*page()) for name, page in PAGES.items()} | schemas.files()


def _text(title: str, *blocks: str) -> str:
    """The title stays first, where MkDocs looks for it."""
    return "\n\n".join([title, NOTICE, *blocks]) + "\n"
