"""Whether a live map of 10,000 objects slows down or grows over time."""

import json

from bench import process
from bench.context import Context
from bench.measure import Figures
from bench.report import Comparison, Section, Target


def run(context: Context) -> Section:
    seconds = context.scale.steady_seconds
    with (
        context.scratch() as scratch,
        context.limna.new_lake(scratch).serve() as server,
        process.start(*server.browser_command("map.ts", "live", "swarm", str(seconds))) as browser,
    ):
        fifths: list[Figures] = [json.loads(browser.read_line() or browser.wait().output) for _ in range(5)]
        browser.wait()
    comparisons = [
        Comparison(label, fifths[-1][name], fifths[1][name], 0, Target("at most", 1.1))
        for name, label in (("frame", "ms a frame"), ("memory", "MiB of the page"))
    ]
    notes = [
        "One run, in Chromium at 1440 by 900, rendering in software. Each object reports once a second, and all are in "
        "view with trails of a minute.",
        *(
            f"{label} by fifths: {', '.join(f'{fifth[name]:.0f}' for fifth in fifths)}."
            for name, label in (("frame", "Frames in ms"), ("memory", "MiB"), ("behind", "Seconds behind the feed"))
        ),
    ]
    return Section(f"10,000 live objects on the map for {seconds} s", ("last fifth", "second"), comparisons, notes)
