"""`storebench compare`: the regression gate, on saved results."""

import argparse
from pathlib import Path

from storebench.cli.output import deliver
from storebench.cli.results_folders import require_folders


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "compare",
        help="gate saved results against earlier ones",
        description="Compare the newest runs of each case in NEW with the matching earlier runs in "
        "OLD, and name the cause of each regression. OLD and NEW may be the same folder.",
        epilog="Exits 0 if the gate passes, 1 if it fails, and 2 on bad input.",
    )
    parser.add_argument("old", type=Path, metavar="OLD", help="the baseline's results folder")
    parser.add_argument("new", type=Path, metavar="NEW", help="the results folder to judge")
    parser.add_argument(
        "--gate",
        type=Path,
        metavar="FILE",
        help="a YAML file of tolerances, floors and ceilings (default: each headline metric may "
        "worsen by 10%%)",
    )
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="OUTCOMES",
        help="outcomes that do not fail the gate, such as no-baseline,other-size",
    )
    parser.add_argument(
        "--format",
        default="table",
        choices=("table", "md", "json"),
        help="what to print (default: table)",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from storebench.reports.gate.compare import compare
    from storebench.reports.gate.omissions import left_out, lost_newest, unreadable
    from storebench.reports.gate.policy import read_policy
    from storebench.reports.gate.render import render_comparison
    from storebench.reports.report import Report, build_report
    from storebench.workloads.registry import definition_of

    require_folders([options.old, options.new] if options.old.exists() else [options.new])
    # A first CI run has no baseline folder yet. That is the outcome no-baseline.
    old = build_report([options.old]) if options.old.exists() else Report()
    new = build_report([options.new])
    in_use = {r.spec.workload: definition_of(r.spec) for r in (*old.results, *new.results)}
    policy = read_policy(options.gate, options.allow, in_use, are_all=True)
    comparison = compare(old, new.results, policy) + lost_newest(new, policy)
    for report, side in ((new, "NEW"), (old, "OLD")):
        comparison += unreadable(report, side, policy) + left_out(report, side)
    deliver(render_comparison(comparison, options.format), None)
    return int(comparison.failed)
