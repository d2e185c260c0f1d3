"""``skfairgraph fit``. ``fit_classes`` and ``fit_numbers`` do the work for each kind of label."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from . import fit_classes, fit_numbers
from .fitting import FILES
from .inputs import read_training_data
from .outputs import wrap, wrap_summary
from .staging import out_path, staged


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    with staged(options.out, options.overwrite, FILES) as folder:
        data = read_training_data(options)
        task = fit_numbers if data.encoder.task == "regression" else fit_classes
        task.check_options(options)
        if not options.json:  # now, so that a mistake can be seen before the long wait
            print(wrap_summary(data.summary), end="\n\n", flush=True)
        fitted = task.fit_and_write(options, data, folder)
    out = out_path(options.out)
    parts = [
        f"On {fitted.summary['n_held_out']:,} held-out rows:",
        str(replace(fitted.audit, notes=())),
        *map(wrap, fitted.paragraphs),
        f"Wrote {', '.join(FILES)} to {out}",
    ]
    return {"out": str(out), "read": data.summary, **fitted.summary}, "\n\n".join(parts)
