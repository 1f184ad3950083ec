"""Resolves the points of a sweep: every combination of its axes' values, at one scale."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from storebench.errors import InputError
from storebench.inputs import typed
from storebench.inputs.settings import parameters_in
from storebench.plugins.axes import OPTION_AXES, Axes
from storebench.results.case import case_key
from storebench.results.files import stamped_id
from storebench.results.spec import Spec, SweepPoint
from storebench.workloads.draft import Request
from storebench.workloads.workload import Workload

_NO_AXIS = {
    "model": "List the models in --sb-model, and each gets a sweep of its own",
    "accelerator": "List the accelerators in --sb-accelerator, and each gets a sweep of its own",
    "scale": "All points of a sweep run at one scale, which --sb-scale sets",
}


class _Point(NamedTuple):
    texts: dict[str, str]
    request: Request
    spec: Spec


class Grid:
    def __init__(self, workload: Workload, axes: Axes, resolve: Callable[[Request], Spec]) -> None:
        for key in axes.keys() & _NO_AXIS.keys() - workload.roles.keys():
            raise InputError(f"--sb-sweep cannot vary {key}. {_NO_AXIS[key]}.")
        if not workload.settings and (keys := sorted(axes.keys() - OPTION_AXES)):
            raise InputError(
                f"{workload.name} has no parameters, so --sb-sweep can vary only "
                f"{', '.join(OPTION_AXES)}, not {keys[0]}. See define_workload(settings=)."
            )
        self._workload, self._axes, self._resolve = workload, axes, resolve
        self.left_out: list[str] = []
        """The combinations that make no sense, each with its cause."""

    def specs(self, requests: Sequence[Request]) -> list[Spec]:
        """The points of one model's cases. Each case is a sweep of its own."""
        sweeps = [self._points(request) for request in requests]
        points = [point for sweep in sweeps for point in sweep]
        specs, scale = [point.spec for point in points], min(point.spec.scale for point in points)
        if requests[0].scale is None and scale < 1:
            specs = [self._at_scale(point.request, scale) for point in points]
        in_turn = iter(self._workload.align(specs) if self._workload.align else specs)
        return [
            spec
            for sweep in sweeps
            for spec in self._numbered([point._replace(spec=next(in_turn)) for point in sweep])
        ]

    def _points(self, base: Request) -> list[_Point]:
        points, refused = [], []
        for combination in itertools.product(*self._axes.values()):
            texts = dict(zip(self._axes, combination, strict=True))
            request = self._request(base, texts)
            try:
                points.append(_Point(texts, request, self._resolve(request)))
            except InputError as error:
                refused.append((texts, str(error)))
        usable = {pair for point in points for pair in point.texts.items()}
        for texts, cause in refused:
            label = ", ".join(map("=".join, texts.items()))
            if not usable.issuperset(texts.items()):  # A value that fits no other is a slip.
                raise InputError(f"{self._workload.name}{f' at {label}' * bool(points)}: {cause}")
            self.left_out.append(f"{label}: {cause}")
        return points

    def _request(self, base: Request, texts: dict[str, str]) -> Request:
        options = {key: self._axes[key][texts[key]] for key in texts if key in OPTION_AXES}
        swept = {key: text for key, text in texts.items() if key not in options}
        others = {key: text for key, text in base.parameters.items() if key.lower() not in swept}
        places = base.places | dict.fromkeys(swept, "--sb-sweep")
        given = base.given.union(options)
        return replace(base, **options, parameters=others | swept, places=places, given=given)

    def _at_scale(self, request: Request, scale: float) -> Spec:
        spec = self._resolve(replace(request, scale=scale))
        return replace(spec, sources=spec.sources | {"scale": "derived"})

    def _numbered(self, points: Sequence[_Point]) -> list[Spec]:
        """Two spellings of a value are one point. Points that share data follow each other."""
        distinct: dict[str, tuple[dict[str, Any], _Point]] = {}
        for point in points:
            values = {key: self._value(point, key) for key in self._axes}
            distinct.setdefault(repr(values), (values, point))
        sharing: dict[str, list[tuple[dict[str, Any], _Point]]] = {}
        shared = set().union(
            *(self._workload.ignored_by(name, points[0].spec) for name in self._workload.phases)
        )
        for values, point in distinct.values():
            data = repr([value for key, value in values.items() if key not in shared])
            sharing.setdefault(data, []).append((values, point))
        ordered = [each for group in sharing.values() for each in group]
        settings = repr([(case_key(point.spec), point.spec.parameters) for _, point in ordered])
        grid = hashlib.sha256(settings.encode()).hexdigest()[:16]
        new_id = stamped_id()
        return [
            replace(
                point.spec,
                sweep=SweepPoint(
                    id=new_id,
                    grid=grid,
                    number=number,
                    points=len(ordered),
                    values=values,
                    texts=point.texts,
                ),
            )
            for number, (values, point) in enumerate(ordered, start=1)
        ]

    def _value(self, point: _Point, key: str) -> Any:
        if key in OPTION_AXES:
            return getattr(point.spec, key)
        text = point.texts[key]
        value, typed_as = point.spec.parameters.get(key, text), _as_typed(text)
        if not any(key in parameters_in(kind) for kind in self._workload.structs):
            return typed_as  # The workload handed the text on, or spells the key otherwise.
        # A word such as `max` has no place among the numbers, whichever one stands for it.
        return text if typed_as is text and type(value) in (int, float) else value


def _as_typed(text: str) -> object:
    for parse in (typed.parse_size_bytes, typed.parse_float, typed.parse_bool):
        with suppress(ValueError):
            return parse(text)
    return text
