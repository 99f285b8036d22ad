"""Real dbt on a test's virtual clock, with the faults of faults.ts.

TEST_DBT_NOW is the time that microbatch lookback and source freshness count from.
TEST_DBT_FAULTS names a JSON file of faults, which is rewritten as they are used up.
"""

import gc
import json
import os
import signal
from datetime import datetime, timezone

gc.disable()

import dbt_common.invocation
from dbt.adapters.base.impl import BaseAdapter
from dbt.cli.main import cli
from dbt.clients.jinja import MacroGenerator
from dbt_common.exceptions import DbtRuntimeError

NOW = datetime.fromtimestamp(int(os.environ["TEST_DBT_NOW"]) / 1000, timezone.utc)


class VirtualDatetime(datetime):
    @classmethod
    def now(cls, tz=None):
        return NOW


def strike(model, at):
    with open(os.environ["TEST_DBT_FAULTS"]) as file:
        faults = json.load(file)
    batch_start = str((model.get("batch") or {}).get("event_time_start", ""))
    for fault in faults:
        is_here = fault["model"] == model["name"] and fault["at"] == at
        if is_here and fault["times"] > 0 and batch_start.startswith(fault.get("batch", "")):
            fault["times"] -= 1
            with open(os.environ["TEST_DBT_FAULTS"], "w") as file:
                json.dump(faults, file)
            if fault["kill"]:
                os.kill(os.getpid(), signal.SIGKILL)
            raise DbtRuntimeError(fault["message"])


def call_with_faults(self, *args, **kwargs):
    name = self.macro.name
    if name == "run_hooks" and args[0] is self.context.get("post_hooks"):
        if any(hook["transaction"] == kwargs.get("inside_transaction", True) for hook in args[0]):
            strike(self.context["model"], "post-hook")
    if not name.startswith("materialization_"):
        return call_macro(self, *args, **kwargs)
    strike(self.context["model"], "before-commit")
    result = call_macro(self, *args, **kwargs)
    strike(self.context["model"], "after-commit")
    return result


call_macro = MacroGenerator.__call__
MacroGenerator.__call__ = call_with_faults
freshness_response = BaseAdapter._create_freshness_response
BaseAdapter._create_freshness_response = lambda self, loaded, _now: freshness_response(self, loaded, NOW)
dbt_common.invocation.datetime = VirtualDatetime
dbt_common.invocation.reset_invocation_id()

cli()
